"""`predict`, `evaluate`, MLflow's flavour, and outside predictions in tables."""

import json
import math
from statistics import fmean, stdev

import pandas as pd
import pytest
from scipy import stats

import mabsa
from orchestrator.results.filling import fill_table
from orchestrator.results.formats import format_latex
from orchestrator.results.layout import build_layout
from orchestrator.workflows.publish import Publisher
from tests import support
from tests.support import DATA, InProcessRunner, create_prediction, read_csv, real_data
from trials.data.ensemble import combine_predictions
from trials.data.post import POLARITIES

EXTERNAL_PREDICTIONS = DATA / "twitter2015" / "outside_predictions"


@pytest.fixture(scope="module")
def exports(small, features, tmp_path_factory):
    """Each model's export, and its cell's own test scores."""
    directory = tmp_path_factory.mktemp("exports")
    scores = {}
    captions = {path.name: f"picture {path.stem}" for path in (small / "images").iterdir()}
    (directory / "captions.json").write_text(json.dumps(captions))
    runner = InProcessRunner(small, directory / "out", features)
    for model in ("res-target", "capbert", "span"):
        run = runner.run(f"model={model}", "train.turns=2", f"datasets.small.captions={directory / 'captions.json'}")
        scores[model] = runner.finish(run).test
        mabsa.export(runner.out, run.cell.id, to=directory / model)
    return directory, scores


@pytest.mark.parametrize("model", ["res-target", "capbert", "span"])
def test_an_export_and_its_prediction_files_score_what_its_cell_did(exports, small, tmp_path, model):
    directory, scores = exports
    test_path = small / "test.csv"
    options = {"captions": directory / "captions.json"}
    sources = [directory / model, mabsa.predict(directory / model, test_path, **options)]
    for name in ("a.csv", "a.jsonl"):
        mabsa.predict(directory / model, test_path, out=tmp_path / name, **options)
        sources.append(tmp_path / name)
    for source in sources:
        actual = mabsa.evaluate(source, on=test_path, task="jmasa" if model == "span" else None, **options)
        assert {name: actual[name] for name in scores[model]} == pytest.approx(scores[model])


def test_the_sheet_shows_whether_a_model_uses_the_picture(exports, small, tmp_path):
    def compute_probabilities(images):
        mabsa.evaluate(exports[0] / "res-target", on=small / "test.csv", out=tmp_path / "sheet.csv", images=images)
        rows = read_csv(tmp_path / "sheet.csv")
        assert [row["gold"] for row in rows] == [row["polarity"] for row in read_csv(small / "test.csv")]
        assert all(row["prediction"] == max(POLARITIES, key=lambda name: float(row[name])) for row in rows)
        return tuple(row["negative"] for row in rows)

    assert len({compute_probabilities(images) for images in (None, "none", "swapped")}) == 3


def test_an_image_ablation_reports_its_change_from_the_real_images(exports, small):
    directory, scores = exports
    actual = mabsa.evaluate(directory / "res-target", on=small / "test.csv", images="none")
    change = actual["comparison"]["accuracy"]
    assert change["baseline"] == scores["res-target"]["accuracy"]
    assert change["gain"] == pytest.approx(actual["accuracy"] - change["baseline"])


def test_a_bad_row_gets_an_error_and_every_row_keeps_its_columns(exports, small, tmp_path):
    image = read_csv(small / "test.csv")[0]["image"]
    rows = [f"007,=1+1 the cat,{image},cat", f"008,,{image},cat", "009,a cat,gone.jpg,cat", f"010,no aspect,{image},"]
    (tmp_path / "posts.csv").write_text("\n".join(["ID,sentence,image,aspect", *rows]))
    arguments = ["predict", exports[0] / "res-target", tmp_path / "posts.csv", "--images", small / "images"]
    support.run_mabsa(*arguments, "--columns", "text=sentence", "--out", tmp_path / "out.csv", code=1)
    output_rows = read_csv(tmp_path / "out.csv")
    assert [(row["ID"], bool(row["polarity"]), row["error"][:6]) for row in output_rows] == [
        ("007", True, ""),
        ("008", False, "line 3"),
        ("009", False, "line 4"),
        ("010", False, ""),
    ]
    assert output_rows[0]["text"] == "'=1+1 the cat"
    assert sum(float(output_rows[0][name]) for name in POLARITIES) == pytest.approx(1, 1e-4)
    with pytest.raises(mabsa.InputError, match="no record of writing"):
        mabsa.predict(exports[0] / "res-target", small / "test.csv", out=tmp_path / "posts.csv")


def test_a_model_on_imported_captions_says_how_to_give_them(exports, small):
    with pytest.raises(mabsa.InputError, match=r"line 2: .*--captions"):
        mabsa.evaluate(exports[0] / "capbert", on=small / "test.csv")


def test_mlflow_loads_an_export_and_plain_strings_are_posts(exports):
    from mlflow import pyfunc

    texts = ["the cat looked great", "the coins looked awful"]
    expected = [prediction["aspects"] for prediction in mabsa.Predictor(exports[0] / "span").predict(texts)]
    frame = pyfunc.load_model(str(exports[0] / "span")).predict(pd.DataFrame({"text": [*texts, ""]}))
    assert frame["aspects"].tolist() == [*expected, []] and frame["error"].tolist() == ["", "", "the text is empty"]


def test_an_ensemble_averages_probabilities_and_keeps_the_spans_of_a_majority():
    def create_run(probabilities, *extra_spans):
        polarity = POLARITIES[probabilities.index(max(probabilities))]
        return [
            create_prediction(
                [], [(0, 1, polarity), *extra_spans], probabilities=[probabilities] * (1 + len(extra_spans))
            )
        ]

    (combined,) = combine_predictions(
        [create_run([0.9, 0, 0.1], (2, 3, "neutral")), create_run([0.4, 0, 0.6]), create_run([0.4, 0, 0.6])], POLARITIES
    )
    assert combined.predicted == [(0, 1, "negative")]
    assert combined.notes["probabilities"] == [pytest.approx([1.7 / 3, 0, 1.3 / 3])]


def test_a_table_tests_outside_rows_unpaired_and_ensembles_seeds(runner, small, tmp_path):
    gold = [row["polarity"] for row in read_csv(small / "test.csv")]
    files = [tmp_path / f"{error_count}.txt" for error_count in (0, 1, 3)]
    for path in files:
        labels = [POLARITIES[POLARITIES.index(polarity) - (n < int(path.stem))] for n, polarity in enumerate(gold)]
        path.write_text("\n".join(labels))
    rows = [
        {"name": "Theirs", "predictions": {"small": list(map(str, files))}},
        {"name": "Ours", "model": "memnet", "baseline": "Theirs"},
        {"name": "Ours together", "ensemble": "Ours"},
    ]
    cells = runner.prepare(runner.plan(f"table.rows={json.dumps(rows)}", "seed=[1,2,3,4]", "train.turns=1"))
    accuracies = [runner.finish(runner.start(cell)).test["accuracy"] for cell in cells]
    with Publisher(runner.store, track=False):
        table = fill_table(runner.store.list_tables()[0], runner.store)
    external, trained, ensemble = (row.measures[table.columns[0]] for row in table.sections["small"])
    external_accuracies = [100 * (1 - error_count / len(gold)) for error_count in (0, 1, 3)]
    assert list(external.values.values()) == pytest.approx(external_accuracies)
    assert trained.paired.gain == pytest.approx(trained.mean - external.mean)
    # A row's standard deviation has a lower bound: the rounding error of a score over len(gold) aspects.
    min_deviation = 100 / len(gold) / math.sqrt(12)
    trained_summary, external_summary = (
        (fmean(scores), max(stdev(scores), min_deviation), len(scores)) for scores in (accuracies, external_accuracies)
    )
    expected = stats.ttest_ind_from_stats(*trained_summary, *external_summary, equal_var=False)
    assert trained.paired.p == pytest.approx(expected.pvalue)
    assert len(ensemble.values) == 1 and "imported" in format_latex(build_layout(table))
    assert build_layout(table).notes[0].endswith("over 4 runs, or 3 for “Theirs”.")


@real_data
def test_outside_predictions_get_the_scores_that_their_authors_computed():
    for row in read_csv(EXTERNAL_PREDICTIONS / "scores.csv"):
        scores = mabsa.evaluate(
            EXTERNAL_PREDICTIONS / row["model"] / f"{row['seed']}.txt", on=DATA / "twitter2015/tsv/test.tsv"
        )
        assert [f"{scores[name]:.4f}" for name in ("accuracy", "macro_f1")] == [row["accuracy"], row["macro_f1"]]
