"""A cell: one training run, with everything that can change its result."""

from pathlib import Path
from typing import Any

from pydantic import Field

from trials.cells.departures import Departure
from trials.cells.exports import compute_export_digest
from trials.cells.settings import POLARITIES, DataConfig, Pacing, Settings, Task, TrainingConfig
from trials.storage.digests import compute_digest, replace_paths_with_digests
from trials.storage.files import FORMAT

REVISION = 1
"""Raise this when a change to the trainer or to a shared block changes the results of all cells."""

DATASET = "dataset"
"""The role of a cell's own corpus. Its extra corpora have roles of their own."""


class Feature(Settings):
    """An extractor with its settings. Its value for a post depends on `reads` and nothing else."""

    extractor: str
    reads: tuple[str, ...]
    settings: dict[str, Any] = Field(default_factory=dict)
    after: "Feature | None" = None  # a feature whose value this one reads, such as a detector's boxes
    id: str
    id_settings: dict[str, Any] = Field(default_factory=dict)  # further settings that enter only the id

    def list_chain(self) -> list["Feature"]:
        """List the features that must be computed for this one, ending with itself."""
        return [*self.after.list_chain(), self] if self.after else [self]


class NoiseSource(Settings):
    """Where a metric's noise comes from: its own `scores`, a `text` and an `image` embedding, or their `cosine`."""

    scores: Feature | None = None
    text: Feature | None = None
    image: Feature | None = None
    cosine: Feature | None = None  # from a network that reads both at once

    def list_features(self) -> list[Feature]:
        """List the features that are set."""
        return [feature for feature in (self.scores, self.cosine, self.text, self.image) if feature]


class Code(Settings):
    """The revisions of the code that trains a cell."""

    trainer: int = REVISION
    recipe: int
    model_plugin: str | None = None
    strategy_plugin: str | None = None
    corrections: tuple[str, ...] = ()  # changes to shared code that reach this cell, but not every cell

    def dump_identity(self) -> list[Any]:
        """Return the values that ids and cache keys are computed from."""
        return [self.trainer, self.recipe, self.model_plugin, self.strategy_plugin, *self.corrections]


class Content(Settings):
    """What a cell reads and runs, by digest."""

    data: dict[str, dict[str, str]]  # for each corpus's role, the digests of the splits and sources in use
    code: Code


class Cell(Settings):
    """One training run: a dataset, task, model, strategy and seed, with all resolved settings."""

    dataset: str
    task: Task
    model: str
    strategy: str
    seed: int
    architecture: str
    options: dict[str, Any]
    train: TrainingConfig
    curriculum: Pacing | None
    data: DataConfig
    features: dict[str, Feature]  # what the model reads
    noise: dict[str, NoiseSource]  # what the strategy reads, by metric
    content: Content
    classes: tuple[str, ...] = Field(POLARITIES, exclude_if=lambda classes: classes == POLARITIES)
    """The dataset's classes. The default ones are neither stored nor part of the id."""
    init_from: str | None = None  # the directory of the export that gives the initial weights

    # The fields below describe the cell and stay out of its id.
    format: int = FORMAT
    id: str = ""
    group: str = ""  # shared by cells that differ only in their seed
    profile: str = ""
    variant_settings: dict[str, str] = Field(default_factory=dict)  # those that differ from the recipe, as text
    departures: tuple[Departure, ...] = ()
    corpora: dict[str, str] = Field(default_factory=dict)  # for each role, the id of the corpus's snapshot

    def list_features(self) -> list[Feature]:
        """List the features that the model and the strategy read."""
        return [
            *self.features.values(),
            *(feature for source in self.noise.values() for feature in source.list_features()),
        ]

    def dump_identity(self) -> dict[str, Any]:
        """Collect what the id is a digest of. Any change to this arrangement would give every cell a new id."""
        features = {name: feature.id for name, feature in self.features.items()}
        for metric, source in self.noise.items():
            for suffix, feature in (
                ("", source.scores or source.cosine),
                (".text", source.text),
                (".image", source.image),
            ):
                if feature:
                    features[f"noise.{metric}{suffix}"] = feature.id
        identity_fields = {"dataset", "task", "model", "strategy", "architecture", "curriculum", "classes"}
        identity = self.model_dump(include=identity_fields)
        if self.init_from:
            identity["init_from"] = compute_export_digest(Path(self.init_from))
        return identity | {
            "data": self.data.dump_identity(),
            "train": self.train.dump_identity(),
            "options": replace_paths_with_digests(self.options),
            "features": features,
            "content": self.content.data | {"code": self.content.code.dump_identity()},
        }

    def add_corrections(self, names: tuple[str, ...]) -> "Cell":
        """Return a copy whose id also depends on the corrections `names`."""
        code = self.content.code.model_copy(update={"corrections": (*self.content.code.corrections, *names)})
        return self.model_copy(update={"content": Content(data=self.content.data, code=code)})

    def assign_id(self) -> "Cell":
        """Return a copy with its `group` and `id` computed."""
        group = compute_digest(self.dump_identity())[:12]
        return self.model_copy(update={"group": group, "id": compute_digest([group, self.seed])[:12]})

    @property
    def variant(self) -> str:
        """The settings that differ from the recipe, as `KEY=VALUE` pairs."""
        return format_variant(self.variant_settings)

    @property
    def title(self) -> str:
        parts = [self.dataset, self.task, self.model, self.strategy, self.variant, f"seed {self.seed}"]
        return " ".join(filter(None, parts))


def format_variant(settings: dict[str, str]) -> str:
    """Join `settings` as `KEY=VALUE` pairs."""
    return " ".join(f"{key}={value}" for key, value in settings.items())
