"""When a run stops, and which turn's weights it keeps: one for the whole model, or one for each component."""

from trials.cells.cell import Cell
from trials.cells.records import TurnRecord
from trials.cells.scoring import MAIN_SCORE
from trials.modeling.model import Model

WHOLE_MODEL = ""
"""This is the path of the root module for `get_submodule`."""
COMPONENT_SCORE = {"mate": "f1", "masc": "accuracy", "jmasa": "f1"}
"""The dev score that selects a component's turn, by its task. Joint F1 counts correct polarities, as accuracy does."""


def get_component_score_name(component: Model) -> str:
    """Return the key of `TurnRecord.dev` that holds the dev score of `component` on its own task."""
    return f"{component.task}_{COMPONENT_SCORE[component.task]}"


def select_turns(cell: Cell, model: Model, history: list[TurnRecord]) -> dict[str, TurnRecord]:
    """Map the path of each separately selected module to its best turn so far. The later turn wins a tie."""
    if cell.train.select_by == "last":
        return {WHOLE_MODEL: history[-1]}
    score_names = _get_score_names(cell, model)
    return {path: max(reversed(history), key=lambda turn: turn.dev[name]) for path, name in score_names.items()}


def should_stop_early(cell: Cell, model: Model, history: list[TurnRecord]) -> bool:
    """Return whether no selecting dev score has exceeded its maximum in the last `early_stopping_patience` turns."""
    turn_count = cell.train.early_stopping_patience
    if turn_count is None or len(history) <= turn_count:
        return False
    curves = ([turn.dev[name] for turn in history] for name in _get_score_names(cell, model).values())
    return all(max(scores[-turn_count:]) <= max(scores[:-turn_count]) for scores in curves)


def _get_score_names(cell: Cell, model: Model) -> dict[str, str]:
    """Map the path of each separately selected module to its key in `TurnRecord.dev`."""
    score_names = {path: get_component_score_name(part) for path, part in model.get_components().items()}
    return score_names or {WHOLE_MODEL: "accuracy" if cell.train.select_by == "accuracy" else MAIN_SCORE[cell.task]}
