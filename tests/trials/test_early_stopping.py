"""`train.early_stopping_patience`."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.report.charts import plot_learning_curves
from trials.cells.settings import CheckpointConfig, TrainingConfig
from trials.experiment.selection import should_stop_early


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12), st.integers(1, 4))
def test_training_stops_when_no_component_has_improved_for_the_given_turns(scores, turn_limit):
    cell = SimpleNamespace(task="jmasa", train=TrainingConfig(early_stopping_patience=turn_limit))
    components = {task: SimpleNamespace(task=task) for task in ("mate", "masc")}
    model = SimpleNamespace(get_components=lambda: components)
    history = []
    best_f1 = best_accuracy = -1
    stalled_count = 0
    for f1, accuracy in scores:
        history.append(SimpleNamespace(dev={"mate_f1": f1, "masc_accuracy": accuracy}))
        stalled_count = 0 if f1 > best_f1 or accuracy > best_accuracy else stalled_count + 1
        best_f1 = max(best_f1, f1)
        best_accuracy = max(best_accuracy, accuracy)
        assert should_stop_early(cell, model, history) == (stalled_count >= turn_limit)


@pytest.mark.parametrize("interrupted_turn", [2, 3])
def test_a_resumed_run_stops_at_the_same_turn(runner, interrupted_turn):
    # At this rate no prediction changes, so the first turn stays the best.
    run = runner.run(
        "model=bert", "train.epochs=4", "train.turns=8", "train.lr=1e-12", "train.early_stopping_patience=2"
    )

    def interrupt(_fraction):
        if len(run.history) == interrupted_turn:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train(CheckpointConfig(every_seconds=0), interrupt)
    resumed = runner.start(run.cell)
    runner.finish(resumed)
    stored = resumed.files.read_history()
    assert (len(stored.history), stored.turns) == (3, 8)
    assert stored.history[:interrupted_turn] == run.history
    chart = plot_learning_curves({"none": [stored.history[:1], stored.history]})["Learning curves"]
    assert list(chart.axes[0].lines[0].get_ydata()) == [turn.dev_score for turn in stored.history]
