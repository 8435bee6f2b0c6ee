"""Scores on real posts and images. Models are judged on dev."""

import json
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.support import DATA, create_prediction, read_csv, real_data, run_mabsa
from trials.cells.scoring import score
from trials.data.dataset import read_posts
from trials.data.post import POLARITIES

pytestmark = pytest.mark.slow
TWITTER_2015 = DATA / "twitter2015"
MVSA = DATA / "mvsa"


def run_sweep(tmp_path, features, data, **grid):
    (tmp_path / "s.yaml").write_text(
        json.dumps({"profile": "quick", "datasets": {"d": data}, "grid": grid, "train.turns": "epochs"}, default=str)
    )
    run_mabsa("sweep", tmp_path / "s.yaml", "--out", tmp_path / "out", "--features", features)
    dev_scores = {}
    for row in read_csv(tmp_path / "out" / "results.csv"):
        result = json.loads((tmp_path / "out" / "cells" / row["cell"] / "result.json").read_text())
        dev_scores[row["model"], row["task"], row["strategy"]] = result["dev"]
        print(row["model"], row["task"], row["strategy"], {name: round(v, 1) for name, v in result["dev"].items()})
    return dev_scores


def score_majority_class(path):
    gold = [list(aspect) for post in read_posts(path) for aspect in post.aspects]
    predictions = ([[*aspect[:2], polarity] for aspect in gold] for polarity in POLARITIES)
    return max(
        (score("masc", [create_prediction(gold, predicted)]) for predicted in predictions),
        key=lambda scores: scores["accuracy"],
    )


def score_capitalised_words(path):
    """The trivial extractor: each run of capitalised words is a neutral aspect."""
    records = []
    for post in read_posts(path):
        edges = np.flatnonzero(np.diff([0, *(word[0].isupper() for word in post.words), 0])).reshape(-1, 2)
        records.append(create_prediction(post.aspects, [(*span, "neutral") for span in edges.tolist()]))
    return score("jmasa", records)


@real_data
def test_text_models_learn_twitter_2015(tmp_path, features):
    data = {
        "path": TWITTER_2015 / "tsv",
        "captions": TWITTER_2015 / "captions.json",
        "faces": TWITTER_2015 / "faces.json",
    }
    dev = run_sweep(tmp_path, features, data, model=["bert", "capbert", "fite", "span", "d-gcn"])
    baseline = score_majority_class(TWITTER_2015 / "tsv" / "dev.tsv") | score_capitalised_words(
        TWITTER_2015 / "tsv" / "dev.tsv"
    )
    print("trivial", baseline)
    assert dev["bert", "masc", "none"]["accuracy"] >= 65
    for model in ("capbert", "fite"):
        assert dev[model, "masc", "none"]["macro_f1"] > baseline["macro_f1"] + 15
    for model in ("span", "d-gcn"):
        assert dev[model, "jmasa", "none"]["f1"] > baseline["f1"] + 10


@real_data
def test_a2ii_and_esafn_beat_the_majority_class(tmp_path, features):
    dev = run_sweep(tmp_path, features, {"path": MVSA}, model=["a2ii", "esafn"])
    assert min(scores["macro_f1"] for scores in dev.values()) > score_majority_class(MVSA / "dev.json")["macro_f1"] + 15


@real_data
def test_noise_tells_a_posts_own_image_from_another(tmp_path, features):
    posts = json.loads((MVSA / "dev.json").read_text())
    random.Random(0).shuffle(posts)
    swapped = [post | {"image_id": other["image_id"]} for post, other in zip(posts, posts[1:] + posts[:1])]
    (tmp_path / "dev.json").write_text(json.dumps(posts + swapped))
    options = ["profile=quick", f"images={MVSA / 'images'}", "--features", features, "--out", tmp_path / "noise.csv"]
    run_mabsa("noise", tmp_path / "dev.json", *options)
    rows = read_csv(tmp_path / "noise.csv")
    expected = json.loads((MVSA / "dev_clip_cosine.json").read_text())
    max_difference = max(abs(float(row["coarse_cosine"]) - expected[row["image"]]) for row in rows[: len(posts)])
    labels = [0] * len(posts) + [1] * len(posts)
    coarse, fine = (roc_auc_score(labels, [float(row[metric]) for row in rows]) for metric in ("coarse", "fine"))
    print(f"largest gap {max_difference:.4f}, AUC coarse {coarse:.3f}, fine {fine:.3f}")
    assert max_difference < 0.005 and coarse >= 0.97 and fine >= 0.75


@real_data
def test_bfloat16_stays_within_seed_noise(tmp_path, features):
    grid = {"model": ["bert"], "seed": [1, 2, 3, 4, 5], "train.precision": ["float32", "bfloat16"]}
    run_sweep(tmp_path, features, {"path": TWITTER_2015 / "tsv"}, **grid)
    rows = read_csv(tmp_path / "out" / "results.csv")
    float32_scores, bfloat16_scores = (
        [float(r["dev_score"]) for r in rows if r["arithmetic"] == name] for name in grid["train.precision"]
    )
    print("float32", float32_scores, "bfloat16", bfloat16_scores)
    assert abs(np.mean(float32_scores) - np.mean(bfloat16_scores)) < 2 * np.std(float32_scores, ddof=1)
