"""`evaluate` on files and values, and `data split`. Neither needs a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mabsa
from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from tests.support import read_csv

pytestmark = pytest.mark.unit

TEXT = "Great pizza and great wine"
GOLD = pd.DataFrame({"text": TEXT, "aspect": ["pizza", "wine"], "polarity": ["positive", "negative"]})
BARE = GOLD.assign(image="", start=[6, 22], end=[11, 26])
WITH_PROBABILITIES = BARE.assign(negative=[0.1, 0.8], neutral=0.1, positive=[0.8, 0.1])
NUMBERED = pd.DataFrame({"text": ["a soup", "a menu", "a cake"], "aspect": ["soup", "menu", "cake"]})


@pytest.mark.parametrize("source", [WITH_PROBABILITIES, BARE.assign(task="masc")])
@pytest.mark.parametrize("gold", [GOLD.take([0, 1, 0]), GOLD[:1], GOLD.assign(polarity=["positive", "conflict"])])
def test_a_repeated_removed_or_dropped_gold_row_does_not_change_the_task(source, gold):
    scores = mabsa.evaluate(source, on=gold, labels="conflict=drop")
    assert (scores["task"], scores["accuracy"]) == ("masc", 100)


@pytest.mark.parametrize(
    ("source", "task", "expected"),
    [(BARE.assign(task="jmasa"), None, "jmasa"), (BARE, "jmasa", "jmasa"), (BARE.assign(polarity=None), None, "mate")],
)
def test_a_perfect_extraction_is_not_scored_as_masc(source, task, expected):
    scores = mabsa.evaluate(source, on=GOLD, task=task)
    assert (scores["task"], scores["f1"]) == (expected, 100)


@pytest.mark.parametrize(
    ("source", "task", "message"),
    [
        (WITH_PROBABILITIES[:1], None, "no masc prediction for 'wine' on line 2"),
        (BARE, None, "records no task. Pass --task"),
        (BARE.assign(task="masc"), "jmasa", "for masc, which cannot be scored on jmasa"),
        (BARE.assign(task=["masc", "jmasa"]), None, "mixes the tasks"),
        (BARE.assign(polarity=["positive", None]), "jmasa", "line 2: the aspect has no polarity"),
        (np.zeros((2, 3)), None, r"its shape is \(2, 3\)"),
        ([], None, "has 0 labels"),
        (7, None, "not int"),
    ],
)
def test_a_source_that_does_not_fit_its_task_is_refused(source, task, message):
    with pytest.raises(mabsa.InputError, match=message):
        mabsa.evaluate(source, on=GOLD, task=task)


@pytest.mark.parametrize("labels", [["pos", "neg"], ("positive", "negative"), np.array([2, 0]), pd.Series([1.0, -1.0])])
def test_labels_may_be_a_list_or_an_array(labels):
    assert mabsa.evaluate(labels, on=GOLD)["accuracy"] == 100


def test_labels_follow_the_order_of_a_json_file(tmp_path):
    aspects = [{"from": 4, "to": 5, "polarity": "NEG"}, {"from": 1, "to": 2, "polarity": "POS"}]
    (tmp_path / "gold.json").write_text(json.dumps([{"words": TEXT.split(), "aspects": aspects}]))
    assert mabsa.evaluate(["negative", "positive"], on=tmp_path / "gold.json")["accuracy"] == 100


def test_a_label_file_is_read_in_one_coding():
    options = {"on": NUMBERED.assign(polarity=[1, 2, 3]), "labels": "1=negative,2=neutral,3=positive"}
    assert mabsa.evaluate([1, 2, 3], **options)["accuracy"] == 100
    assert mabsa.evaluate(["neg", "neu", "pos"], **options)["accuracy"] == 100
    with pytest.raises(mabsa.InputError, match="line 1: the polarity '0' is ambiguous"):
        mabsa.evaluate([0, 1, 2], **options)


@pytest.mark.parametrize("missing", [np.nan, "NaN", ""])
def test_nan_labels_can_be_dropped(missing):
    gold = NUMBERED.assign(polarity=["neg", missing, "pos"])
    assert mabsa.evaluate(["neg", "pos"], on=gold, labels="nan=drop")["accuracy"] == 100


def test_a_sheet_is_replaced_only_if_unchanged_or_with_overwrite(tmp_path):
    sheet = tmp_path / "sheet.csv"
    for _ in range(2):
        mabsa.evaluate(WITH_PROBABILITIES, on=GOLD, out=sheet)
    content = sheet.read_text()
    sheet.write_text(content + "my remark\n")
    with pytest.raises(mabsa.InputError, match="--overwrite"):
        mabsa.evaluate(WITH_PROBABILITIES, on=GOLD, out=sheet)
    mabsa.evaluate(WITH_PROBABILITIES, on=GOLD, out=sheet, overwrite=True)
    assert sheet.read_text() == content


def create_reviews(template="soup and wine {}"):
    return pd.DataFrame({"id": range(10), "text": map(template.format, range(10)), "aspect": "soup", "polarity": "neg"})


def read_split_posts(directory):
    return open_dataset("a", parse_dataset_files(path=directory)).corpus.list_posts()


@pytest.mark.parametrize("template", [" The soup {}", "Visit {}.\r\nThe soup", "Visit {}.\rThe soup"])
def test_split_keeps_the_text_unchanged(tmp_path, template):
    reviews = create_reviews(template)
    mabsa.split(reviews, to=tmp_path)
    assert sorted(post.original_text for post in read_split_posts(tmp_path)) == reviews["text"].tolist()


def test_split_keeps_every_column_and_the_count_of_dropped_aspects(tmp_path):
    reviews = create_reviews().assign(**{"category": "food", "ordinal": 0, "#tag, raw": "a"})
    reviews = pd.concat([reviews, reviews.assign(aspect="wine", polarity="conflict")])
    mabsa.split(reviews, to=tmp_path, labels="conflict=drop")
    posts = read_split_posts(tmp_path)
    assert [(len(post.aspects), post.origin.dropped_count) for post in posts] == [(1, 1)] * 10
    frame = pd.concat(pd.DataFrame(read_csv(path)) for path in tmp_path.iterdir())
    frame = frame.assign(polarity=frame["input_polarity"], ordinal=frame["input_ordinal"])
    assert sorted(frame[list(reviews)].to_numpy().tolist()) == sorted(reviews.astype(str).to_numpy().tolist())


def test_a_failed_split_leaves_nothing_behind(tmp_path, monkeypatch):
    def raise_os_error(*arguments, **options):
        raise OSError("links are not supported")

    with pytest.raises(mabsa.InputError, match="was not created"):
        mabsa.split(create_reviews().assign(note="\0"), to=tmp_path / "new" / "data")
    monkeypatch.setattr(Path, "symlink_to", raise_os_error)
    with pytest.raises(OSError, match="not supported"):
        mabsa.split(create_reviews(), to=tmp_path / "new" / "data", images=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("start", [11, 12])
def test_an_offset_may_count_a_crlf_as_one_or_two_characters(tmp_path, start):
    (tmp_path / "a.csv").write_bytes(
        f'text,aspect,polarity,start\r\n"soup 1\r\nThe soup",soup,neg,{start}\r\n'.encode()
    )
    (post,) = read_split_posts(tmp_path / "a.csv")
    assert post.aspects == ((3, 4, "negative"),)
