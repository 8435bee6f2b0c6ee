"""`evaluate`'s comparison with a baseline, and its calibration error."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mabsa
from orchestrator.cli.main import app
from trials.data.post import POLARITIES

POST_COUNT = 400
GOLD = pd.DataFrame(
    [(f"post {n} has a cat and a dog", term, POLARITIES[n % 3]) for n in range(POST_COUNT) for term in ("cat", "dog")],
    columns=["text", "aspect", "polarity"],
)


def draw_labels(accuracy, seed):
    """Draw a label for each aspect of `GOLD`. Both aspects of a post are correct, or neither is."""
    is_correct = np.random.default_rng(seed).random(POST_COUNT) < accuracy
    return is_correct, [POLARITIES[(n + (not is_correct[n])) % 3] for n in range(POST_COUNT) for _ in range(2)]


def test_the_interval_of_a_gain_is_that_of_scipys_paired_bootstrap_over_posts():
    is_correct, labels = draw_labels(0.8, seed=1)
    is_baseline_correct, baseline_labels = draw_labels(0.7, seed=2)
    actual = mabsa.evaluate(labels, on=GOLD, against=baseline_labels)["comparison"]["accuracy"]
    expected = stats.bootstrap(
        (is_correct, is_baseline_correct),
        lambda first, second, axis: 100 * (first.mean(axis) - second.mean(axis)),
        paired=True,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    assert actual["baseline"] == pytest.approx(100 * is_baseline_correct.mean())
    assert actual["gain"] == pytest.approx(100 * (is_correct.mean() - is_baseline_correct.mean()))
    # Resampling aspects instead of posts would move each end by 1.7 points.
    assert (actual["low"], actual["high"]) == pytest.approx(tuple(expected), abs=0.55)


def test_the_command_prints_each_gain_with_its_interval(tmp_path, capsys):
    GOLD.to_csv(tmp_path / "gold.csv")
    (tmp_path / "right.txt").write_text("\n".join(GOLD["polarity"]))
    (tmp_path / "wrong.txt").write_text("\n".join(draw_labels(0, seed=0)[1]))
    arguments = [tmp_path / "right.txt", "--against", tmp_path / "wrong.txt", "--on", tmp_path / "gold.csv"]
    app(["evaluate", *map(str, arguments)], result_action="return_value")
    assert "+100.00 to +100.00" in capsys.readouterr().out


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    gold = GOLD.head(4)
    rows = gold.assign(image="", task="masc", start=[13, 23] * 2, end=[16, 26] * 2, confidence=[0.9, 0.9, 0.9, 0.5])
    rows.loc[0, "polarity"] = "positive"
    expected = 100 * (3 / 4 * (0.9 - 2 / 3) + 1 / 4 * (1 - 0.5))
    assert mabsa.evaluate(rows, on=gold)["calibration_error"] == pytest.approx(expected)
    assert mabsa.evaluate(rows.assign(confidence=90), on=gold)["calibration_error"] is None
