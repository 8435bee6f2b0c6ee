"""What a cell asks of the machine and the disk. None of it changes the cell's id."""

from dataclasses import dataclass, replace

from orchestrator.planning.cells import BuiltCell
from orchestrator.settings.schema import Keep
from orchestrator.settings.sweeps import TableSweep
from trials.cells.settings import TrainingConfig

KEEP_PRIORITY: tuple[Keep, ...] = ("none", "best", "all")
WEIGHT_COPY_COUNT = 6  # with their gradient, Adam's two moments, and the bfloat16 casts of the weights and the gradient
MEGABYTES_PER_GFLOP = 4  # of the activations that an example leaves for the backward pass
FIXED_MEGABYTES = 1_500  # CUDA's context and workspaces
USABLE_MEMORY_FRACTION = 0.7  # the rest holds cached features


@dataclass(frozen=True)
class ResourceRequest:
    """What the user asks for one trial or feature actor. Where that is None, it is fitted to the nodes."""

    cpus: int | None
    gpus: float | None
    profile_cpus: int
    profile_gpus: float

    @classmethod
    def from_table(cls, table: TableSweep) -> "ResourceRequest":
        """Read the request from the `resources` section and the profile of `table`."""
        return cls(table.sweep.resources.cpus, table.sweep.resources.gpus, table.profile.cpus, table.profile.gpus)

    @property
    def size(self) -> tuple[float, int]:
        """The GPUs and the CPUs, by which requests are ordered."""
        return self.profile_gpus if self.gpus is None else self.gpus, self.cpus or self.profile_cpus


@dataclass(frozen=True)
class CellRequirements:
    """The resources, retention policy and estimated cost of one cell."""

    resources: ResourceRequest
    keep: Keep
    keep_is_explicit: bool  # the user wrote `keep`, so weights that are gone must be trained again
    checkpoint_seconds: float
    replay: bool
    gflop: float
    megabytes: float  # of its weights
    gpu_megabytes: float

    @classmethod
    def from_table(cls, table: TableSweep, built: BuiltCell) -> "CellRequirements":
        """Compute the requirements of the cell `built` under the settings of `table`."""
        cell = built.cell
        recipe = built.recipe
        corpus = built.context.dataset.corpus
        example_count = len(corpus.splits["train"]) * cell.data.train_fraction if corpus else 1
        if cell.data.shots:
            example_count = len(cell.classes) * cell.data.shots
        scale = recipe.quick_share if table.profile.quick else 1
        return cls(
            ResourceRequest.from_table(table),
            table.sweep.keep,
            "keep" in table.sweep.model_fields_set and table.sweep.keep != "none",
            table.sweep.checkpoint_seconds,
            table.sweep.replay,
            gflop=scale * recipe.gflop * example_count * max(cell.train.epochs, 1),
            megabytes=scale * recipe.megabytes,
            gpu_megabytes=_estimate_gpu_megabytes(scale * recipe.megabytes, scale * recipe.gflop, cell.train),
        )

    def merge(self, other: "CellRequirements") -> "CellRequirements":
        """Combine two requirements. A cell that several tables share gets the most that any of them asks for."""
        return replace(
            self,
            resources=max(self.resources, other.resources, key=lambda request: request.size),
            keep=max(self.keep, other.keep, key=KEEP_PRIORITY.index),
            keep_is_explicit=self.keep_is_explicit or other.keep_is_explicit,
            checkpoint_seconds=min(self.checkpoint_seconds, other.checkpoint_seconds),
            replay=self.replay and other.replay,
        )


def _estimate_gpu_megabytes(weight_megabytes: float, gflop: float, train: TrainingConfig) -> float:
    """Return a high estimate of a cell's GPU memory. A cell that exceeds it is retried with more."""
    copy_count = WEIGHT_COPY_COUNT if train.epochs else 2
    activation_megabytes = MEGABYTES_PER_GFLOP * gflop * train.batch_size
    return (copy_count * weight_megabytes + activation_megabytes + FIXED_MEGABYTES) / USABLE_MEMORY_FRACTION
