"""`predict` keeps the order, index and columns of its input, and every form of its output has one score."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mabsa
from orchestrator.cli.main import app
from tests.support import InProcessRunner, parse_lines, read_csv
from trials.data.post import POLARITIES

REVIEW = "The pizza was great but the service was terrible"
REVIEWS = pd.DataFrame({"text": [REVIEW, "The wine was excellent", REVIEW], "aspect": ["service", "wine", "pizza"]})
POOL = pd.DataFrame(
    [
        *REVIEWS.itertuples(index=False),
        (REVIEW.replace(" ", "  "), "service"),
        (" the cat looked great", "cat"),
        ("=1+1 the coins\r\nlooked awful", "coins"),
        ("#GoOtters looked great", "tter"),
    ],
    columns=["text", "aspect"],
)
ANSWER_COLUMNS = ["aspect", "start", "end", "polarity"]
MODELS = {"masc": "bert", "jmasa": "tandem"}

row_indices = st.lists(st.integers(0, len(POOL) - 1), min_size=1, max_size=10)


@pytest.fixture(scope="module")
def exports(small, features, tmp_path_factory):
    """A directory with an export for each task, and `TASK-cell` linked to its cell. `tandem` has no captioner."""
    directory = tmp_path_factory.mktemp("exports")
    (directory / "captions.json").write_text(json.dumps({path.name: "a" for path in (small / "images").iterdir()}))
    runner = InProcessRunner(small, directory / "out", features)
    for task, model in MODELS.items():
        captions = f"datasets.small.captions={directory / 'captions.json'}"
        run = runner.run(f"model={model}", f"task={task}", "train.turns=1", "train.batch_size=4", captions)
        runner.finish(run)
        mabsa.export(runner.out, run.cell.id, to=directory / task)
        (directory / f"{task}-cell").symlink_to(run.files.directory)
    return directory


@pytest.fixture(scope="module")
def pool_answers(exports):
    answers = {task: mabsa.predict(exports / task, POOL) for task in MODELS}
    assert all(frame["polarity"].notna().any() for frame in answers.values())
    return answers


def list_answers(frame, label):
    rows = frame.loc[[label], ANSWER_COLUMNS].astype(object)
    return rows.where(rows.notna(), None).to_numpy().tolist()


def test_output_has_the_order_index_and_dtypes_of_the_input(exports, tmp_path):
    posts = REVIEWS.assign(day=pd.to_datetime(["2024-01-01", None, "2024-01-03"])).set_axis(["c", "a", "c"])
    frame = mabsa.predict(exports / "masc", posts)
    pd.testing.assert_frame_equal(frame[list(posts)], posts)
    for name in ("out.csv", "out.jsonl"):
        mabsa.predict(exports / "masc", posts, out=tmp_path / name)
    assert [row["aspect"] for row in read_csv(tmp_path / "out.csv")] == ["service", "wine", "pizza"]
    records = parse_lines(tmp_path / "out.jsonl")
    assert [aspect["text"] for record in records for aspect in record["aspects"]] == ["service", "wine", "pizza"]


def test_predictor_keeps_the_order_and_repeats_of_given_aspects(exports):
    terms = ["service", "pizza", "service"]
    (record,) = mabsa.Predictor(exports / "masc").predict({"id": 7, "text": REVIEW, "aspects": terms})
    assert [aspect["text"] for aspect in record["aspects"]] == terms
    assert (record["id"], record["task"]) == (7, "masc")


def test_mlflow_keeps_the_index_and_accepts_one_dictionary(exports):
    from mlflow import pyfunc

    model = pyfunc.load_model(str(exports / "masc"))
    frame = model.predict(REVIEWS.assign(id=[7, 8, 9]).set_axis([5, 3, 4]))
    assert frame["id"].to_dict() == {5: 7, 3: 8, 4: 9}
    for posts in ({"text": REVIEW, "aspects": ["pizza"]}, {"text": np.array([REVIEW]), "aspect": np.array(["pizza"])}):
        assert [aspects[0]["start"] for aspects in model.predict(posts)["aspects"]] == [4]
    with pytest.raises(mabsa.InputError, match="more than one column named 'text'"):
        model.predict(REVIEWS[["text", "text", "aspect"]])


def test_a_repeated_dataframe_column_is_an_input_error(exports):
    with pytest.raises(mabsa.InputError, match="more than one column named 'aspect'"):
        mabsa.predict(exports / "masc", REVIEWS[["text", "aspect", "aspect"]])


@pytest.mark.parametrize(
    ("task", "header", "row", "expected"),
    [
        ("masc", "category,start,aspect", "kitchen,,soup", {"category": "kitchen", "input_start": "", "start": "4"}),
        ("masc", "gold,aspect,polarity", "positive,soup,neg", {"gold": "positive", "input_polarity": "neg"}),
        ("masc", "aspect,polarity", "soup,neg", {"gold": "neg"}),
        ("masc", "aspect,note,note", "tea,a,b", {"aspect": "tea", "note": "a", "note.1": "b"}),
        ("masc", "aspect,task,input_task", "soup,a,b", {"input_input_task": "a", "input_task": "b", "task": "masc"}),
        ("jmasa", "id,category", "7,kitchen", {"id": "7", "category": "kitchen", "error": ""}),
        ("jmasa", "start,polarity", "2024-01-01,mixed", {"input_start": "2024-01-01", "input_polarity": "mixed"}),
        ("jmasa", "aspect", "tea", {"input_aspect": "tea", "error": ""}),
    ],
)
def test_no_input_column_is_lost(exports, tmp_path, task, header, row, expected):
    (tmp_path / "posts.csv").write_text(f"text,{header}\nThe soup was cold,{row}\n")
    mabsa.predict(exports / task, tmp_path / "posts.csv", out=tmp_path / "out.csv")
    assert read_csv(tmp_path / "out.csv")[0].items() >= expected.items()


def test_an_extractors_record_lists_the_columns_in_which_its_rows_differ(exports, tmp_path):
    mabsa.predict(exports / "jmasa", REVIEWS.iloc[[0, 2]].assign(shop="a"), out=tmp_path / "out.jsonl")
    (record,) = parse_lines(tmp_path / "out.jsonl")
    assert (record["shop"], record["input_rows"]) == ("a", [{"input_aspect": "service"}, {"input_aspect": "pizza"}])


def test_only_a_post_with_an_image_needs_a_caption(exports):
    frame = mabsa.predict(exports / "jmasa", pd.DataFrame({"text": [REVIEW, REVIEW], "image": ["", "1.jpg"]}))
    assert frame.loc[[0], "error"].isna().all()
    assert "--captions" in frame.loc[1, "error"]


@pytest.mark.parametrize("task", MODELS)
@settings(max_examples=10)
@given(row_indices, st.sets(st.sampled_from(["id", "gold", "category", "polarity", "confidence", "words", "task"])))
def test_shuffling_repeating_and_adding_columns_changes_no_answer(exports, pool_answers, task, indices, names):
    posts = POOL.take(indices).reset_index(drop=True)
    posts = posts.assign(**{name: [f"{name} {label}" for label in posts.index] for name in sorted(names)})
    frame = mabsa.predict(exports / task, posts)
    assert frame["error"].isna().all() and frame.index.is_monotonic_increasing
    for label, index in enumerate(indices):
        assert list_answers(frame, label) == list_answers(pool_answers[task], index)
        assert {f"{name} {label}" for name in names} <= set(frame.loc[[label]].to_numpy().ravel())


@pytest.mark.parametrize("task", MODELS)
@settings(max_examples=6)
@given(row_indices, st.lists(st.sampled_from([*POLARITIES, "conflict"]), min_size=len(POOL), max_size=len(POOL)))
def test_every_form_of_an_exports_predictions_has_one_score(exports, tmp_path_factory, task, indices, labels):
    directory = tmp_path_factory.mktemp("scores")
    gold = POOL.assign(polarity=["positive", *labels[1:]]).take([*indices, 0])
    frame = mabsa.predict(exports / task, gold)
    sources = [frame, directory / "out.csv", directory / "out.jsonl"]
    for path in sources[1:]:
        mabsa.predict(exports / task, gold, out=path)
    expected = mabsa.evaluate(exports / task, on=gold, labels="conflict=drop")
    assert expected["task"] == task
    for source in sources:
        assert mabsa.evaluate(source, on=gold, labels="conflict=drop") == expected
    if task == "masc":  # labels alone have no confidence
        actual = mabsa.evaluate(frame["polarity"].tolist(), on=gold, labels="conflict=drop")
        assert actual == expected | {"calibration_error": None}


@pytest.mark.parametrize("task", MODELS)
def test_a_cells_predictions_get_the_cells_scores(exports, small, task):
    cell = exports / f"{task}-cell"
    expected = json.loads((cell / "result.json").read_text())["test"]
    scores = mabsa.evaluate(cell / "predictions.jsonl", on=small / "test.csv")
    assert scores["task"] == task
    assert all(scores[name] == pytest.approx(expected[name]) for name in scores.keys() & expected.keys())
    with pytest.raises(mabsa.InputError, match=r"line \d+: its gold aspects differ"):
        mabsa.evaluate(cell / "predictions.jsonl", on=pd.read_csv(small / "test.csv")[::-1])


def test_a_joint_model_labels_given_aspects_only_on_masc(exports, small, capsys):
    mabsa.predict(exports / "jmasa", REVIEWS[["text"]])
    assert "--task masc" not in capsys.readouterr().err
    mabsa.predict(exports / "jmasa", REVIEWS)
    assert "does not use those that 3 of the rows give. Pass --task masc" in capsys.readouterr().err
    frame = mabsa.predict(exports / "jmasa", REVIEWS, task="masc")
    assert frame[["aspect", "start", "task"]].to_numpy().tolist() == [
        [aspect, text.index(aspect), "masc"] for text, aspect in REVIEWS.to_numpy()
    ]
    expected = json.loads((exports / "jmasa-cell" / "result.json").read_text())["test"]["accuracy"]
    scores = mabsa.evaluate(exports / "jmasa", on=small / "test.csv", task="masc", captions=exports / "captions.json")
    assert scores["accuracy"] == expected
    with pytest.raises(mabsa.InputError, match="trained on masc, and cannot do jmasa"):
        mabsa.Predictor(exports / "masc", task="jmasa")


def test_no_aspect_is_extracted_from_a_url(exports):
    predictor = mabsa.Predictor(exports / "jmasa")
    extractor = predictor.model.extractor
    extractor.emit[-1].bias.data[extractor.tags.names.index(("B", None))] = 1e3  # every word begins an aspect
    (record,) = predictor.predict("Go @Otters https://t.co/abc123")
    assert "".join(aspect["text"] for aspect in record["aspects"]) == "Go@Otters"


def test_predict_to_a_file_returns_the_number_of_failed_posts(exports, tmp_path):
    posts = pd.DataFrame({"text": [REVIEW, REVIEW, ""], "aspect": ["pizza", "soup", "soup"]})
    assert mabsa.predict(exports / "masc", posts, out=tmp_path / "out.csv") == 2


def test_an_option_that_has_no_effect_is_reported(exports, capsys):
    mabsa.predict(exports / "masc", REVIEWS, captions=exports / "captions.json")
    assert "reads no imported captions" in capsys.readouterr().err
    with pytest.raises(mabsa.InputError, match="unknown option 'test'"):
        mabsa.predict(exports / "masc", REVIEWS, test="test.csv")


def test_out_replaces_only_unchanged_output_without_overwrite(exports, tmp_path):
    out = tmp_path / "mine.jsonl"
    content = '{"text": "The soup was cold", "confidence": 5}\n'
    out.write_text(content)
    REVIEWS.to_csv(tmp_path / "posts.csv")
    arguments = ["predict", str(exports / "masc"), str(tmp_path / "posts.csv"), "--out", str(out)]
    with pytest.raises(mabsa.InputError, match="--overwrite"):
        app(arguments, result_action="return_value")
    assert out.read_text() == content
    assert app([*arguments, "--overwrite"], result_action="return_value") == 0
    assert app(arguments, result_action="return_value") == 0
    with pytest.raises(mabsa.InputError, match="is an input"):
        mabsa.predict(exports / "masc", out, out=out)
    out.write_text(out.read_text() + content)
    with pytest.raises(mabsa.InputError, match="no record of writing"):
        app(arguments, result_action="return_value")
