"""`data.folds` and `data.train_fraction`."""

from collections import Counter
from itertools import pairwise
from statistics import fmean

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from orchestrator.planning.partition import create_folds
from orchestrator.report.page import write_report
from orchestrator.results.filling import fill_table
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.tables import Column
from orchestrator.workflows.tune import create_study
from tests.support import plan_tables, write_sweep
from trials.cells.cell import DATASET
from trials.cells.settings import DataConfig
from trials.data.corpus import Corpus
from trials.data.post import POLARITIES, Aspect, Post
from trials.data.views import apply_data_config
from trials.errors import InputError

POSTS = st.builds(
    lambda text, image, polarity: Post((f"word{text}",), f"{image}.jpg", (Aspect(0, 1, polarity),)),
    st.integers(0, 200),
    st.integers(0, 200),
    st.sampled_from(POLARITIES),
)


def collect_keys(posts):
    return {key for post in posts for key in (post.text, post.image)}


@given(st.lists(POSTS, min_size=20, max_size=40), st.lists(POSTS, min_size=1, max_size=3), st.integers(2, 4))
def test_a_held_out_post_is_tested_once_and_shares_nothing_with_train_or_dev(train, dev, fold_count):
    try:
        folds = [corpus.splits for corpus in create_folds(Corpus({"train": train, "dev": dev}), fold_count)]
    except InputError:
        assume(False)
    for splits in folds:
        assert Counter(splits["train"] + splits["test"]) == Counter(train) and splits["dev"] == dev
        assert collect_keys(splits["test"]).isdisjoint(collect_keys(splits["train"] + dev))
    tested = Counter(post for splits in folds for post in splits["test"])
    assert tested <= Counter(train)
    if collect_keys(train).isdisjoint(collect_keys(dev)):
        assert tested == Counter(train)


@given(st.lists(POSTS, min_size=1, unique=True), st.lists(st.floats(0.01, 1), min_size=2, max_size=4))
def test_training_fractions_are_nested_samples_of_whole_posts(posts, fractions):
    corpus = Corpus({"train": posts, "dev": posts})
    views = [
        apply_data_config(corpus, DataConfig(train_fraction=fraction), seed)
        for seed, fraction in enumerate(sorted(fractions))
    ]
    assert [len(view["train"]) for view in views] == [round(fraction * len(posts)) for fraction in sorted(fractions)]
    assert all(set(smaller["train"]) <= set(larger["train"]) <= set(posts) for smaller, larger in pairwise(views))
    assert all(view["dev"] == posts for view in views)


def test_a_fraction_is_the_axis_of_a_curve_and_keeps_its_noise_aligned(runner):
    curve = ("grid.data.train_fraction=[0.5,1]", "table.plot=curve", "table.x=data.train_fraction")
    plan = runner.plan("model=bert", "strategy=coarse", *curve)
    assert [row.x for row in plan.tables[0].list_rows()] == [0.5, 1]
    half, whole = map(runner.start, runner.prepare(plan))
    assert whole.cell.id in runner.plan("model=bert", "strategy=coarse").cells
    corpus = plan.corpora[whole.cell.corpora[DATASET]]
    noise_by_post = dict(zip(corpus.splits["train"], whole.noise["coarse"], strict=True))
    cosines = 1 - np.array([noise_by_post[post] for post in apply_data_config(corpus, half.cell.data, 0)["train"]])
    assert half.noise["coarse"] == pytest.approx(1 - cosines / cosines.max(), abs=1e-5)


def test_the_minimum_warm_up_counts_the_steps_of_the_fraction(runner):
    settings = ("model=jml", "task=jmasa", "train.epochs=100", "train.batch_size=2", "data.train_fraction=0.5")
    (cell,) = runner.plan(*settings).cells.values()
    assert cell.train.warmup * 600 == pytest.approx(275)


def test_a_cross_validated_table_averages_folds_and_tests_over_seeds(runner, copied, tmp_path):
    (copied / "test.csv").unlink()
    rows = [
        {"name": "A", "model": "memnet", "train.lr": 0.01},
        {"name": "B", "model": "memnet", "train.lr": 0.001, "baseline": "A"},
        {"name": "Both", "ensemble": ["A", "B"]},
    ]
    sweep = write_sweep(tmp_path, copied, seed=[1, 2], table={"gains": True, "rows": rows})
    tables = load_sweep(str(sweep), ["data.folds=2", "train.epochs=1", "train.turns=1"])
    plan = plan_tables(tables, runner.out)
    for cell in runner.prepare(plan):
        runner.finish(runner.start(cell))
    store = runner.store
    table = fill_table(plan.tables[0], store)
    baseline, row, ensemble = table.sections["small"]

    def read_hits(filled_row, seed, fold):
        """Return the correct aspects and all aspects of each post."""
        predictions = store.get(filled_row.planned.get_cell_ids("masc")[seed, 1, fold]).files.read_predictions()
        return np.array([(len(set(post.gold) & set(post.predicted)), len(post.gold)) for post in predictions])

    gains_by_fold = []
    variance = 0
    for fold in (1, 2):
        hit_gains = np.array([(read_hits(row, seed, fold) - read_hits(baseline, seed, fold))[:, 0] for seed in (1, 2)])
        aspect_counts = read_hits(row, 1, fold)[:, 1]
        gains_by_fold.append(100 * hit_gains.sum(1) / aspect_counts.sum())
        resamples = np.random.default_rng(fold).integers(len(aspect_counts), size=(5000, len(aspect_counts)))
        variance += np.var(100 * hit_gains.mean(0)[resamples].sum(1) / aspect_counts[resamples].sum(1)) / 4
    column = Column("masc", "accuracy")
    test = row.measures[column].tests["A"]
    assert list(test.gains.values()) == pytest.approx(list(map(fmean, zip(*gains_by_fold))))
    assert variance > 0 and test.post_error == pytest.approx(variance**0.5, rel=0.1)
    assert [replicate.fold for replicate in ensemble.measures[column].values] == [1, 2]
    write_report(store, [table])
    assert "one of 2 folds of the training split" in (store.out / "report.html").read_text()


def test_tune_gets_the_folds_of_the_sweep_without_their_held_out_posts(runner, small, tmp_path):
    sweep = write_sweep(tmp_path, small, model="bert", search={"train.lr": [0.1, 0.2]})
    (table,) = load_sweep(str(sweep), ["data.folds=3"])
    tuned, swept = (
        [plan.corpora[cell.corpora[DATASET]].splits for cell in plan.cells.values()]
        for plan in (create_study(table, runner.store).plan({"train.lr": 0.1}), plan_tables([table], tmp_path))
    )
    assert len(tuned) == 3
    assert tuned == [{"train": splits["train"], "dev": splits["dev"]} for splits in swept]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["grid.data.folds=[2,3]"], "one value for the whole sweep"),
        (["data.folds=2", "data.fold=3"], "needs data.folds of at least 3"),
        (["data.folds=25"], "data.folds=25 is too high for small"),
        (["data.folds=2", "table.columns.masc=[accuracy_level1]"], "a column by noise level"),
        (["data.train_fraction=0.01"], "leaves no training aspect"),
        (["data.train_fraction=0.5", "data.shots=2"], "Set only one"),
    ],
)
def test_the_plan_refuses_unusable_sampling_settings(runner, settings, message):
    with pytest.raises(InputError, match=message):
        runner.plan("model=bert", *settings)
