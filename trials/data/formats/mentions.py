"""Aspects that a published format gives as terms, without offsets."""

from collections.abc import Container

from trials.data.oddities import Oddity
from trials.data.row_reader import RowAspect
from trials.data.terms import list_mentions
from trials.data.words import Characters

IMPLICIT_TERM = "NULL"


def create_implicit_aspect(label: str, line: int = 0) -> RowAspect:
    """Create an aspect that has no words in its text, and is therefore dropped."""
    return RowAspect(label, line=line, oddity=Oddity.IMPLICIT)


def locate_term(
    text: str, term: str, label: str, opinion: str = "", used_spans: Container[Characters | None] = ()
) -> RowAspect:
    """Return the aspect at a mention of `term`: the nearest to `opinion`, or else the first outside `used_spans`."""
    if term == IMPLICIT_TERM:
        return create_implicit_aspect(label)
    if not term.strip():
        raise ValueError("the aspect is empty")
    mentions = list_mentions(text, term.strip())
    if len(mentions) < 2:
        return RowAspect(label, mentions[0]) if mentions else RowAspect(label, oddity=Oddity.ABSENT_TERM)
    if opinion.strip() and (opinions := list_mentions(text, opinion.strip())):
        span = min(mentions, key=lambda mention: min(_compute_gap(mention, other) for other in opinions))
    else:
        span = next((mention for mention in mentions if mention not in used_spans), mentions[0])
    return RowAspect(label, span, oddity=Oddity.SEVERAL_MENTIONS)


def _compute_gap(first: Characters, second: Characters) -> int:
    return max(first[0] - second[1], second[0] - first[1], 0)
