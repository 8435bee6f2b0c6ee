"""The report's plots: learning curves, curriculum ratios and noise histograms."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from orchestrator.results.figures import TREATMENT_COLOUR
from trials.cells.records import TurnRecord

STRATEGIES = ("coarse", "fine", "dynamic", "merge", "random", "sequential", "shuffled")
MIN_RATIO_RADIUS = 0.01
MAX_RATIO_RADIUS = 0.9


def plot_learning_curves(histories: dict[str, list[list[TurnRecord]]]) -> dict[str, Figure]:
    """Plot each strategy's mean dev score, and its first run's pool. Plot ratios where a strategy chooses by them."""
    dev_axes = _create_turn_axes("Dev score, mean of the seeds")
    pool_axes = _create_turn_axes("Competence (solid), share admitted (dotted)")
    for strategy, runs in histories.items():
        turns = [turn.turn for turn in runs[0]]
        style = {"color": _get_colour(strategy), "linewidth": 1.2}
        # After an early stop, a turn's mean is over the runs that reached it.
        scores = [np.mean([turn.dev_score for turn in records if turn]) for records in zip_longest(*runs)]
        dev_axes.plot(range(1, len(scores) + 1), scores, label=strategy, **style)
        if strategy != "none":
            pool_axes.plot(turns, [turn.competence for turn in runs[0]], **style)
            pool_axes.plot(turns, [turn.admitted for turn in runs[0]], ":", **style)
    dev_axes.legend(fontsize=7, ncols=2)
    charts = {"Learning curves": dev_axes.figure, "The pool": pool_axes.figure}
    ratio_strategy = "dynamic" if "dynamic" in histories else list(histories)[-1]
    if len(histories[ratio_strategy][0][-1].ratios) > 1:
        charts["Ratios"] = plot_ratios(ratio_strategy, histories[ratio_strategy][0])
    return charts


def plot_ratios(strategy: str, run: list[TurnRecord]) -> Figure:
    """Plot each curriculum's ratio by turn, and mark the selected curriculum.

    An early jump from a score near zero would flatten the rest, so outliers are clipped and labelled with their value.
    """
    axes = _create_turn_axes(f"Ratios of {strategy}; a dot marks its choice")
    changes = [abs(turn.ratios[turn.curriculum] - 1) for turn in run if turn.curriculum in turn.ratios]
    radius = float(np.clip(4 * np.median(changes or [0]), MIN_RATIO_RADIUS, MAX_RATIO_RADIUS))
    series = defaultdict(list)
    for turn in run:
        for name, ratio in turn.ratios.items():
            clipped = min(max(ratio, 1 - radius), 1 + radius)
            series[name].append((turn.turn, clipped, name == turn.curriculum))
            if clipped != ratio and name == turn.curriculum:
                offset = (0, 4) if ratio > 1 else (0, -4)
                alignment = "bottom" if ratio > 1 else "top"
                style = {"ha": "center", "va": alignment, "fontsize": 6, "rotation": 90, "color": _get_colour(name)}
                axes.annotate(f"{ratio:.3g}", (turn.turn, clipped), offset, textcoords="offset points", **style)
    for name, points in series.items():
        turns, ratios, selected = zip(*points)
        axes.plot(
            turns, ratios, "o-", markevery=list(selected), markersize=3, lw=1, label=name, color=_get_colour(name)
        )
    axes.set_ylim(1 - 1.5 * radius, 1 + 1.5 * radius)
    axes.legend(fontsize=7)
    return axes.figure


def plot_histogram(noise: Iterable[float]) -> Figure:
    """Plot the distribution of the training posts' noise scores."""
    axes = _create_axes()
    axes.stairs(*np.histogram(list(noise), bins=40, range=(0, 1)), fill=True, color=TREATMENT_COLOUR)
    axes.set(xlabel="noise", ylabel="training posts")
    return axes.figure


def _get_colour(name: str) -> str | None:
    return "black" if name == "none" else f"C{STRATEGIES.index(name)}" if name in STRATEGIES else None


def _create_axes() -> Any:
    return Figure((3.7, 2.6)).add_axes((0.14, 0.17, 0.83, 0.72))


def _create_turn_axes(title: str) -> Any:
    axes = _create_axes()
    axes.set_title(title, fontsize=9)
    axes.set_xlabel("turn")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return axes
