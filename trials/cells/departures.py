"""Departures: what can make a run's score differ from the published one. They become sentences only when shown."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import model_validator

from trials.cells.settings import Settings

DepartureKind = Literal["setting", "profile", "method", "stand_in", "data", "unclassified"]
"""`method` is a choice of ours or a difference from the authors' code, and `stand_in` replaces a missing input."""


class Departure(Settings):
    """One difference from a published run. A `setting` has `actual` and `expected`; any other has a `description`."""

    kind: DepartureKind
    key: str = ""  # the setting or the input that it concerns, if there is one
    actual: str = ""
    expected: str = ""
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _read_sentence(cls, value: Any) -> Any:
        """Formats 1 and 2 stored only the sentence."""
        return {"kind": "unclassified", "description": value} if isinstance(value, str) else value

    def __str__(self) -> str:
        return f"{self.key} is {self.actual} instead of {self.expected}" if self.kind == "setting" else self.description


def deduplicate_departures(departures: Iterable[Departure]) -> list[Departure]:
    """Keep one departure for each sentence, in order."""
    return list({str(departure): departure for departure in departures}.values())


def format_departures(departures: Iterable[Departure]) -> str:
    """Join the sentences of `departures`, for one field of a CSV file or one tag."""
    return "; ".join(map(str, departures))
