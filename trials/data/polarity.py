"""Polarities as people write them."""

from collections.abc import Iterable, Sequence

from trials.data.post import POLARITIES
from trials.data.text import parse_number

Coding = dict[float, str]

WORDS = {name[:length]: name for name in POLARITIES for length in (3, None)}
FROM_ZERO = dict(zip((0.0, 1.0, 2.0), POLARITIES))
SIGNED = dict(zip((-1.0, 0.0, 1.0), POLARITIES))


def infer_coding(values: Iterable[str]) -> Coding | None:
    """Find the numeric coding that a file's labels prove, if they prove one."""
    numbers = {parse_number(value) for value in values}
    if -1 in numbers:
        return SIGNED
    return FROM_ZERO if {0, 2} <= numbers else None


def read_polarity(value: str, coding: Coding | None = None) -> str:
    """Parse a polarity's name or abbreviation, or a number of `coding`. Any other `value` is a `ValueError`."""
    if word := WORDS.get(value.strip().lower()):
        return word
    code = parse_number(value)
    if code is None:
        raise create_unknown_label_error(value, POLARITIES)
    if coding is None:
        raise ValueError(
            f"the polarity {value!r} is ambiguous: this file's numbers could be -1/0/1, 0/1/2 or another coding. "
            f"Write {', '.join(POLARITIES)}. {_format_labels_hint(value, POLARITIES)}"
        )
    if code not in coding:
        raise ValueError(f"the polarity {value!r} is outside this file's coding, {'/'.join(f'{n:g}' for n in coding)}")
    return coding[code]


def create_unknown_label_error(value: str, classes: Sequence[str]) -> ValueError:
    """Return the error for a label `value` that names none of `classes`."""
    return ValueError(
        f"the polarity {value!r} is none of {', '.join(classes)}. {_format_labels_hint(value, classes)}. "
        "To use other classes, list them in --classes, or `classes` under a dataset"
    )


def _format_labels_hint(value: str, classes: Sequence[str]) -> str:
    pair = f"{value.strip() or 'nan'}={classes[-1]}"
    return f'Say what it means with --labels "{pair}" (or =drop), or `labels` under a dataset'
