"""Posts that are longer than a model's input, read through windows of words.

No model handles this itself. The tokenizer wrapper reports the fraction of each text that fits, and `prepare_windows`
retries with a narrower window until nothing is truncated. A post that fits is prepared once, as it is.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from trials.modeling.examples import Example

Prepare = Callable[[Example], dict[str, Any]]

_fit_fractions: ContextVar[dict[str, float] | None] = ContextVar("fit_fractions", default=None)


class Window(NamedTuple):
    """A range of a post's words, with the model inputs that were prepared from it."""

    example: Example
    inputs: dict[str, Any]
    core: tuple[float, float] = (0, float("inf"))  # in the post's words

    def contains_span(self, start: int, end: int) -> bool:
        """Return whether the span's midpoint is in `core`. Overlapping windows divide their overlap in half."""
        return self.core[0] <= (start + end) / 2 < self.core[1]


def report_fit(text: str, fraction: float) -> None:
    """Record the `fraction` of `text` that fits into the model's input."""
    fractions = _fit_fractions.get()
    if fractions is not None:
        fractions[text] = min(fraction, fractions.get(text, 1))


def prepare_windows(prepare: Prepare, example: Example, aspects_given: bool) -> list[Window]:
    """Prepare `example` as one or more windows that fit into the model's input.

    With `aspects_given`, each aspect gets one window around it. Otherwise, windows that overlap by half cover the post.
    """
    inputs, fractions = _prepare_and_measure_fit(prepare, example)
    if min(fractions.values(), default=1) == 1:
        return [Window(example, inputs)]
    if not (aspects_given and example.post.aspects):
        return _prepare_covering_windows(prepare, example)
    aspect_examples = (
        replace(example, post=replace(example.post, aspects=(aspect,))) for aspect in example.post.aspects
    )
    return [_prepare_aspect_window(prepare, aspect_example) for aspect_example in aspect_examples]


def _prepare_aspect_window(prepare: Prepare, example: Example) -> Window:
    first, last, _ = example.aspect
    length = len(example.post.words)

    def select_window(size: int) -> Example:
        start = max(0, min(first - (size - (last - first)) // 2, length - size))
        return example.select_window(start, start + size)

    return _find_widest_window(prepare, select_window, last - first, length)


def _prepare_covering_windows(prepare: Prepare, example: Example) -> list[Window]:
    def prepare_window_at(start: int) -> Window:
        return _find_widest_window(prepare, lambda size: example.select_window(start, start + size), 1, length - start)

    length = len(example.post.words)
    windows = [prepare_window_at(0)]
    while windows[-1].example.end < length:
        previous = windows[-1].example
        windows.append(prepare_window_at(previous.offset + max(1, len(previous.post.words) // 2)))
    return list(_assign_cores(windows))


def _assign_cores(windows: list[Window]) -> Iterator[Window]:
    """Set each window's `core`. Drop any that ends no later than its predecessor, as before a very long word."""
    advancing = [windows[0]]
    for window in windows[1:]:
        if window.example.end > advancing[-1].example.end:
            advancing.append(window)
    borders = [(left.example.end + right.example.offset) / 2 for left, right in pairwise(advancing)]
    for window, core in zip(advancing, pairwise([0, *borders, float("inf")])):
        yield window._replace(core=core)


def _find_widest_window(prepare: Prepare, select_window: Callable[[int], Example], min_size: int, size: int) -> Window:
    """Shrink the window from `size` words towards `min_size` until its text fits.

    A text that the smallest window also has, such as a caption, is ignored, since a narrower window cannot shorten it.
    """
    _, fixed_texts = _prepare_and_measure_fit(prepare, select_window(min_size))
    while True:
        example = select_window(size)
        inputs, fractions = _prepare_and_measure_fit(prepare, example)
        fraction = min((fraction for text, fraction in fractions.items() if text not in fixed_texts), default=1)
        if fraction == 1 or size == min_size:
            return Window(example, inputs)
        size = max(min_size, min(size - 1, round(size * fraction)))


def _prepare_and_measure_fit(prepare: Prepare, example: Example) -> tuple[dict[str, Any], dict[str, float]]:
    fractions: dict[str, float] = {}
    token = _fit_fractions.set(fractions)
    try:
        return prepare(example), fractions
    finally:
        _fit_fractions.reset(token)
