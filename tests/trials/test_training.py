"""The one training loop."""

import shutil
from collections import Counter

import pytest

from tests.support import parse_lines, read_csv, write_csv
from trials.cells.scoring import score
from trials.cells.settings import CheckpointConfig, DataConfig
from trials.data.post import POLARITIES
from trials.data.views import apply_data_config
from trials.plugins.registry import Registry
from trials.training.weights import load_weights

SHORT_TRAINING = ("train.epochs=2", "train.batch_size=4", "train.turns=6")


def get_outcome(run):
    history = [turn.model_dump(exclude={"train_seconds", "eval_seconds", "ended_at"}) for turn in run.history]
    return history, run.files.predictions.read_text()


def test_every_strategy_takes_the_same_steps(runner):
    strategies = Registry().list_strategy_names()[:8]
    runs = [
        runner.start(cell)
        for cell in runner.prepare(runner.plan("model=bert", f"strategy={strategies}", *SHORT_TRAINING))
    ]
    for run in runs:
        run.train(CheckpointConfig())
    assert len({tuple(turn.step for turn in run.history) for run in runs}) == 1
    first_admitted = {run.cell.strategy: run.history[0].admitted for run in runs}
    assert first_admitted.pop("none") == 1 and len(first_admitted) == 7
    assert min(first_admitted.values()) < 1


@pytest.mark.parametrize(("model", "task"), [("bert", "masc"), ("span", "jmasa"), ("vlp-mabsa", "masc")])
def test_test_labels_change_no_prediction(runner, copied, model, task):
    def compute_predictions():
        run = runner.run(f"model={model}", f"task={task}", "train.epochs=1", "train.turns=2", data=copied)
        runner.finish(run)
        records = parse_lines(run.files.predictions)
        return [record.pop("gold") for record in records], records

    gold, before = compute_predictions()
    rows = read_csv(copied / "test.csv")
    other = {"aspect": "looked"} if task == "jmasa" else {}
    single_mention_rows = [row for row in rows if row["text"].count("looked") == 1]
    write_csv(
        copied / "test.csv",
        [row | {"polarity": "negative"} | (other if row in single_mention_rows else {}) for row in rows],
    )
    changed, after = compute_predictions()
    assert changed != gold and after == before


@pytest.mark.parametrize(("task", "reached"), [("mate", False), ("jmasa", False), ("masc", True)])
def test_gold_aspects_reach_only_the_noise_of_masc(runner, copied, task, reached):
    def compute_noise():
        model = "bert" if task == "masc" else "umt"
        return runner.run(f"model={model}", f"task={task}", "strategy=dynamic", data=copied).noise

    before = compute_noise()
    rows = read_csv(copied / "train.csv")
    write_csv(copied / "train.csv", [r | {"aspect": "looked"} if r["text"].count("looked") == 1 else r for r in rows])
    assert (compute_noise() != before) == reached


class InterruptError(Exception):
    pass


def interrupt_training(runner, cell, stop_fraction):
    def report(progress):
        if progress >= stop_fraction:
            raise InterruptError

    with pytest.raises(InterruptError):
        runner.start(cell).train(CheckpointConfig(every_seconds=0), report)


@pytest.mark.parametrize("model", ["bert", pytest.param("jml", marks=pytest.mark.slow)])
def test_a_resumed_cell_predicts_exactly_what_an_undisturbed_one_does(runner, model):
    (cell,) = runner.prepare(runner.plan(f"model={model}", "task=masc", "strategy=dynamic", *SHORT_TRAINING))
    clean = runner.start(cell)
    runner.finish(clean)
    expected = get_outcome(clean)
    interrupt_training(runner, cell, 0.3)
    interrupt_training(runner, cell, 0.8)
    resumed = runner.start(cell)
    turns = []
    resumed.train(CheckpointConfig(), turns.append)
    resumed.finish(CheckpointConfig())
    assert len(turns) == 1 and get_outcome(resumed) == expected
    assert not resumed.files.checkpoint.exists()


@pytest.mark.parametrize("corrupt", [lambda data: data[: len(data) // 2], lambda data: data[: -(10**6)] + bytes(10**6)])
def test_a_damaged_checkpoint_starts_the_cell_again(runner, corrupt):
    (cell,) = runner.prepare(runner.plan("model=bert", *SHORT_TRAINING))
    clean = runner.start(cell)
    runner.finish(clean)
    expected = get_outcome(clean)
    interrupt_training(runner, cell, 0.5)
    clean.files.checkpoint.write_bytes(corrupt(clean.files.checkpoint.read_bytes()))
    restarted = runner.start(cell)
    runner.finish(restarted)
    assert get_outcome(restarted) == expected


def test_a_truncated_cache_entry_is_computed_again(runner, tmp_path):
    runner.features = tmp_path / "features"
    grid = runner.run("model=tombert").trainer.batches.examples[0].stored("grid")
    expected = grid.load()
    with open(grid.entry.path, "r+b") as file:  # noqa: PTH123
        file.truncate(1000)
    runner.run("model=tombert")
    assert grid.load() == pytest.approx(expected, abs=0.1)
    shutil.rmtree(runner.features)


def test_the_test_split_is_scored_with_the_best_turns_weights(runner, copied):
    """The test split is dev here, and training goes on at a rate that ruins the model."""
    shutil.copy(copied / "dev.csv", copied / "test.csv")
    settings = ["train.epochs=12", "train.turns=6", "train.batch_size=4", "train.lr=1e-3", "train.optimizer=adamw"]
    run = runner.run("model=bert", "train.precision=float32", *settings, data=copied)

    def corrupt_last_turn(progress):
        if len(run.history) == 5:
            run.model.head[1].bias.data[0] = 100

    run.train(CheckpointConfig(), corrupt_last_turn)
    result = run.finish(CheckpointConfig())
    scores = [turn.dev_score for turn in run.history]
    assert scores[-1] < max(scores) == result.dev_score == scores[result.best_turn - 1]
    assert result.test["macro_f1"] == max(scores)
    run.model.load_state_dict(load_weights(run.files.weights))
    assert score("masc", run.dev.predict())["macro_f1"] == max(scores)


def test_a_loss_that_is_not_finite_stops_the_cell(runner):
    with pytest.raises(FloatingPointError, match=r"lower train\.lr"):
        runner.run("model=bert", "train.lr=1e30", *SHORT_TRAINING).train(CheckpointConfig())


def test_few_shot_draws_are_balanced_and_follow_the_draw_but_not_the_seed(runner):
    (corpus,) = runner.plan("model=bert").corpora.values()

    def draw_splits(task="masc", seed=1, **options):
        return apply_data_config(corpus, DataConfig(shots=2, **options), seed, task)

    for split in ("train", "dev"):
        assert Counter(a.polarity for post in draw_splits()[split] for a in post.aspects) == dict.fromkeys(
            POLARITIES, 2
        )
    assert draw_splits() == draw_splits(seed=2) != draw_splits(draw=2)
    assert draw_splits()["test"] == corpus.splits["test"] and draw_splits(full_dev=True)["dev"] == corpus.splits["dev"]
    assert any(post not in corpus.splits["train"] for draw in (1, 2, 3) for post in draw_splits(draw=draw)["train"])
    assert all(
        post in corpus.splits["train"] for draw in (1, 2, 3) for post in draw_splits("jmasa", draw=draw)["train"]
    )
