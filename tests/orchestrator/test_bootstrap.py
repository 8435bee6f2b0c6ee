"""The bootstrap over posts, against the scorer and SciPy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from orchestrator.results import bootstrap
from orchestrator.results.bootstrap import PostCounts, compare_predictions
from orchestrator.results.post_sampling import compute_post_errors
from orchestrator.results.statistics import compute_contrast
from orchestrator.store.tables import Replicate
from tests.support import create_prediction
from trials.cells.scoring import score

STARS = ["1", "2", "3", "4", "5"]
RUN_DEVIATION = 0.2  # of a simulated post's difficulty between runs


def generate_run(task, post_count, seed, error_rate=0.3):
    """Generate predictions with every note that a score reads. The gold aspects do not depend on `seed`."""
    gold_random = np.random.default_rng(0)
    random = np.random.default_rng(seed)
    run = []
    for _ in range(post_count):
        labels = gold_random.choice(STARS, gold_random.integers(4), p=[0.02, 0.08, 0.2, 0.3, 0.4]).tolist()
        gold = [(index, index + 1, None if task == "mate" else label) for index, label in enumerate(labels)]
        predicted = [span if random.random() > error_rate else (*span[:2], str(random.choice(STARS))) for span in gold]
        flags = (random.random(len(gold)) > 0.4).tolist()
        notes = {"extracted": flags, "instruction": ["related" if flag else "unrelated" for flag in flags]}
        if task != "masc":
            predicted = [span for span in predicted if random.random() > 0.1]
            notes = {"string_match": flags[: len(predicted)]}
        run.append(create_prediction(gold, predicted, **notes))
    return run


@pytest.mark.parametrize("task", ["mate", "masc", "jmasa"])
@pytest.mark.parametrize("post_count", [2, 7, 60])
def test_each_resample_has_the_scores_of_its_posts(task, post_count):
    run = generate_run(task, post_count, seed=1)
    counts = PostCounts.from_predictions(task, run)
    assert counts.compute_scores() == pytest.approx(score(task, run))
    resampled = counts.resample_scores()
    weights = bootstrap._draw_weights(post_count, 0, bootstrap.RESAMPLE_COUNT).astype(int)
    for index in range(20):
        posts = [post for post, weight in zip(run, weights[:, index]) for _ in range(weight)]
        assert len(posts) == post_count
        expected = score(task, posts)
        assert {metric: resampled[metric][index] for metric in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("task", "metric"), [("masc", "macro_f1"), ("jmasa", "f1")])
def test_the_interval_of_two_runs_agrees_with_scipy(task, metric, monkeypatch):
    monkeypatch.setattr(bootstrap, "MAX_BLOCK_SIZE", 30_000)  # several blocks, as for a large file
    run = generate_run(task, 80, seed=1, error_rate=0.2)
    baseline = generate_run(task, 80, seed=2)

    def compute_gain(indices):
        first, second = (score(task, [posts[index] for index in indices])[metric] for posts in (run, baseline))
        return first - second

    low, high = stats.bootstrap(
        [range(80)], compute_gain, n_resamples=1500, method="percentile", rng=0
    ).confidence_interval
    actual = compare_predictions(task, run, baseline)[metric]
    assert actual.gain == pytest.approx(compute_gain(range(80)))
    assert actual[1:] == pytest.approx((low, high), abs=0.06 * (high - low))


def test_a_run_has_no_gain_over_itself():
    run = generate_run("masc", 30, seed=1)
    assert set(compare_predictions("masc", run, run).values()) == {(0, 0, 0)}


def simulate_counts(random, gold, difficulty, skill, seed_deviation, post_deviation):
    """Simulate five seeds of one row, on posts with one aspect. An error gives one of the other classes."""
    difficulty = difficulty + random.normal(0, post_deviation, len(gold))
    runs = {}
    for seed in range(5):
        is_correct = difficulty + random.normal(0, RUN_DEVIATION, len(gold)) < random.normal(skill, seed_deviation)
        predicted = np.where(is_correct, gold, (gold + random.integers(1, 3, len(gold))) % 3)
        gold_counts, predicted_counts = np.eye(3, dtype=int)[[gold, predicted]]
        arrays = {"correct": gold_counts * predicted_counts, "predicted": predicted_counts, "gold": gold_counts}
        runs[Replicate(seed)] = PostCounts("masc", arrays)
    return runs


@pytest.mark.parametrize(
    ("experiment_count", "post_count"), [(200, 150), pytest.param(2000, 1000, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("seed_deviation", "post_deviation", "max_seed_coverage"),
    [(0.5, 0.05, 1), (0.01, 0.7, 0.6)],
    ids=["seeds dominate", "posts dominate"],
)
def test_the_combined_interval_covers_the_true_gain(
    experiment_count, post_count, seed_deviation, post_deviation, max_seed_coverage
):
    """The classes and the errors are uniform, so macro-F1 on all posts is the accuracy, a normal probability."""
    random = np.random.default_rng(0)
    skills = (0.9, 0.7)
    total_deviation = math.hypot(1, RUN_DEVIATION, seed_deviation, post_deviation)
    true_gain = 100 * np.subtract(*stats.norm.cdf(skills, scale=total_deviation))
    intervals = []
    for _ in range(experiment_count):
        gold = random.integers(3, size=post_count)
        difficulty = random.normal(size=post_count)
        rows = [simulate_counts(random, gold, difficulty, skill, seed_deviation, post_deviation) for skill in skills]
        scores = [{key: counts.compute_scores()["macro_f1"] for key, counts in row.items()} for row in rows]
        errors = compute_post_errors(*({key: counts.resample_scores() for key, counts in row.items()} for row in rows))
        test = replace(compute_contrast(list(zip((1, -1), scores)), 100 / post_count), post_error=errors["macro_f1"])
        intervals.append([test.compute_interval(), test.compute_combined_interval()])
    low, high = np.transpose(intervals)
    seed_coverage, combined_coverage = np.mean((low <= true_gain) & (true_gain <= high), axis=1)
    print(f"coverage over seeds {seed_coverage:.3f}, and over seeds and posts {combined_coverage:.3f}")
    assert seed_coverage <= max_seed_coverage
    assert 0.93 <= combined_coverage <= 0.99
