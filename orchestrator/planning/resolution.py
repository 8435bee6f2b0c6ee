"""The input and the output of the functions that resolve a cell's features."""

from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from orchestrator.planning.datasets import Dataset
from orchestrator.settings.resolver import Configuration
from orchestrator.settings.schema import FeatureConfig
from trials.cells.departures import Departure, DepartureKind
from trials.cells.settings import DataConfig, Task

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Findings:
    """What resolving a feature found besides the feature itself. Findings are combined with `+`."""

    departures: tuple[Departure, ...] = ()
    unmet_needs: tuple[str, ...] = ()  # each says what to obtain, and which key takes it
    skip_reason: str | None = None  # why the cell cannot run at all
    settings: tuple[str, ...] = ()  # the keys of `features` that were read; only those make a variant or a departure
    sources: tuple[str, ...] = ()  # the kinds of the dataset's files that the cell reads

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(
            self.departures + other.departures,
            self.unmet_needs + other.unmet_needs,
            self.skip_reason or other.skip_reason,
            self.settings + other.settings,
            self.sources + other.sources,
        )


class Resolved(NamedTuple, Generic[T_co]):  # noqa: UP046 (mypy infers no covariance for a NamedTuple)
    """A feature or a noise source, with the findings of its resolution."""

    value: T_co
    findings: Findings = Findings()


@dataclass(frozen=True)
class ResolutionContext:
    """All that a feature may depend on."""

    dataset: Dataset
    configuration: Configuration
    task: Task
    allow_departures: bool
    extras: dict[str, Dataset] = field(default_factory=dict)  # the further corpora that the model learns from, by role

    @property
    def features(self) -> FeatureConfig:
        return self.configuration.features

    @property
    def data(self) -> DataConfig:
        return self.configuration.data

    def record_fallback(self, key: str, need: str, stand_in: str) -> Findings:
        """Report that `stand_in` replaces the input `key`. Unless departures are allowed, `need` stops the plan."""
        unmet_needs = () if self.allow_departures else (need,)
        return record_departure("stand_in", key, stand_in) + Findings(unmet_needs=unmet_needs)

    def record_skip(self, need: str, reason: str) -> Findings:
        """Report an input that nothing replaces. It stops the plan, or skips the cell if departures are allowed."""
        return Findings(skip_reason=reason) if self.allow_departures else Findings(unmet_needs=(need,))


def record_departure(kind: DepartureKind, key: str, description: str) -> Findings:
    """Report one departure that concerns the setting or input `key`."""
    return Findings(departures=(Departure(kind=kind, key=key, description=description),))


def record_settings(*names: str) -> Findings:
    """Report that these keys of the `features` section were read."""
    return Findings(settings=names)
