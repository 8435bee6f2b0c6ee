"""The keys of sweep files, recipes and profiles."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from trials.cells.departures import Departure
from trials.cells.settings import POLARITIES, DataConfig, Pacing, Settings, Task, TrainingConfig
from trials.data.options import Pairs, parse_classes, parse_column_pairs, parse_label_pairs

Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else () if value is None else value),
]
Keep = Literal["best", "all", "none"]
Detector = Literal["mask-rcnn", "faster-rcnn", "detr"]

NETWORK_OPTIONS: dict[str, tuple[str, ...]] = dict.fromkeys(("encoder", "bart", "t5", "backbone"), ())
"""By default these options name a network. Each has the prefixes of the weights that are loaded, or none for all."""

AXES = ("model", "task", "strategy", "seed", "dataset")
"""These keys are always grid axes: `model: bert` is short for `grid.model: [bert]`."""


class NoiseFiles(Settings):
    """The files of imported noise scores, one for each metric."""

    coarse: Path | None = None
    fine: Path | None = None


class DatasetFiles(Settings):
    """The paths of a dataset's splits and side files, and how to read them."""

    path: Path | None = None
    train: Path | None = None  # each of these three replaces the directory's file
    dev: Path | None = None
    test: Path | None = None
    columns: Annotated[Pairs, BeforeValidator(parse_column_pairs)] = ()
    classes: Annotated[tuple[str, ...], BeforeValidator(parse_classes)] = POLARITIES
    labels: Pairs = ()
    format: str | None = None  # the reader's name, where the form is not to be detected
    synthetic: bool = False  # the demo's posts, generated in the output directory
    images: Path | None = None
    captions: Path | None = None
    descriptions: Path | None = None
    faces: Path | None = None
    regions: Path | None = None
    regions100: Path | None = None
    fewshot: Path | None = None
    noise: NoiseFiles = NoiseFiles()
    vilbert_noise: NoiseFiles = NoiseFiles()

    @field_validator("labels", mode="before")
    @classmethod
    def _parse_labels(cls, value: Any, info: ValidationInfo) -> Pairs:
        """Invalid `classes` are absent from `info.data`, and have their own error."""
        return parse_label_pairs(value, classes=info.data["classes"]) if "classes" in info.data else ()


SIDE_FILES = (
    *("images", "captions", "descriptions", "faces", "regions", "regions100", "fewshot"),
    *("noise.coarse", "noise.fine", "vilbert_noise.coarse", "vilbert_noise.fine"),
)
"""The keys of a dataset that may differ between the rows of a table."""


class Extras(Settings):
    """The `extras` section: further corpora that some models learn from, by role."""

    relations: DatasetFiles | None = None
    matching: DatasetFiles | None = None
    rotations: DatasetFiles | None = None


class Resources(Settings):
    """What one trial or feature actor holds. `gpus` applies where the cluster has any."""

    cpus: PositiveInt | None = None
    gpus: NonNegativeFloat | None = None


class FeatureConfig(Settings):
    """The `features` section: which frozen networks compute what models and noise metrics read."""

    clip: str = "timm/vit_base_patch32_clip_224.openai"
    noise: Literal["clip", "vilbert"] = "clip"
    vilbert_checkpoint: str | None = None
    fine_terms: Literal["phrases", "aspects"] = "phrases"  # what fine noise reads of a post on mate and jmasa
    detector: Detector = "mask-rcnn"
    fine_detector: Detector | None = None  # for fine noise only
    detector_side: PositiveInt = 800
    detr: str = "facebook/detr-resnet-50"
    mask_rcnn_checkpoint: str | None = None  # instead of the model zoo's
    faster_rcnn_checkpoint: str | None = None
    backbone: str = "timm/resnet152.tv_in1k"
    normalised: bool = True
    image_side: PositiveInt = 224
    vision: str = "Salesforce/instructblip-flan-t5-xl"
    vision_side: PositiveInt = 224
    captioner: str | None = "HuggingFaceTB/SmolVLM-256M-Instruct"
    faces: Literal["imported", "computed"] = "imported"
    vectors: str = "stanfordnlp/glove"
    vector_width: Literal[25, 50, 100, 200] = 100
    parser: str | None = "en_core_web_sm"


class Published(Settings):
    """A number of a paper's table, written as `78.4` or `78.4 ± 0.12`."""

    mean: float
    deviation: NonNegativeFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if isinstance(value, dict | cls):
            return value
        if match := re.fullmatch(r"(-?\d+(?:\.\d*)?)(?:\s*±\s*(\d+(?:\.\d*)?))?", str(value).strip()):
            return {"mean": match[1], "deviation": match[2]}
        raise ValueError("a published value is a number, or a mean and its deviation as in '78.4 ± 0.12'")


class RowSpec(BaseModel):
    """One declared row of a table. Any further key is a setting that defines the row."""

    model_config = ConfigDict(extra="allow")
    name: str = ""
    baseline: Names = ()  # the rows that it is tested against
    published: dict[str, list[Published | None]] = Field(default_factory=dict)  # by dataset, in the columns' order
    only_on: dict[str, dict[str, Any]] = Field(default_factory=dict)  # settings that define the row on one dataset
    departures: dict[str, Any] = Field(default_factory=dict)  # settings in which our run knowingly differs
    predictions: dict[str, Names] = Field(default_factory=dict)  # by dataset, an outside model's file for each seed
    ensemble: Names = ()  # the rows whose seeds vote
    cited: bool = False  # it shows published values, and nothing is run
    split: Literal["train", "dev", "test"] | None = None  # what a row of a statistics table counts

    @property
    def trains_nothing(self) -> bool:
        return bool(self.predictions or self.ensemble or self.cited)


class TableSpec(Settings):
    """The `table` section: the rows, columns and presentation of a table."""

    title: str = ""
    columns: dict[Task, list[str]] = Field(default_factory=dict)
    rows: list[RowSpec] = Field(default_factory=lambda: [RowSpec()])
    protocol: dict[str, Any] = Field(default_factory=dict)  # the paper's settings for all rows, below the profile
    rates: dict[str, PositiveFloat] = Field(default_factory=dict)  # likewise, the learning rate of some models
    statistics: bool = False  # the rows are splits, and nothing is trained
    gains: bool = False  # each row's gain over each baseline gets lines
    plot: Literal["bars", "curve"] | None = None
    x: str | None = None  # the grid axis of a curve
    notes: list[str] = Field(default_factory=list)
    from_paper: bool = False  # every row stands for a paper's system, even without `published` values


class Sweep(Settings):
    """The keys that describe a sweep as a whole, and not one of its cells."""

    profile: str = "paper"
    include: Names = ()
    extends: str | None = None  # the sweep whose table gets this file's rows
    plugins: Names = ()
    datasets: dict[str, DatasetFiles] = Field(default_factory=dict)
    extras: Extras = Extras()
    table: TableSpec = TableSpec()
    resources: Resources = Resources()
    keep: Keep = "best"
    checkpoint_seconds: NonNegativeFloat = 300
    search: dict[str, Any] = Field(default_factory=dict)  # what `tune` chooses among
    trials: PositiveInt | None = None
    seeds_per_trial: PositiveInt = 1  # how many of the sweep's seeds `tune` averages
    replay: bool = True  # on a GPU, as CUDA graphs
    experiment: Annotated[str, Field(min_length=1, max_length=250)] | None = None  # its name in MLflow


class ClaimSpec(Settings):
    """A paper's claim, as a gain that should be positive."""

    paper: str
    claim: str
    gain: str  # what is measured, in words
    tables: Names
    row: str | None = None
    against: Names = ()
    compares: Literal["scores", "changes"] = "scores"  # a change is a row's score less its own baseline's
    levels: tuple[int, int] | None = None  # the gain at the first noise level, less that at the second


class Note(Settings):
    """A remark on a recipe's method, which applies when the settings match `when`."""

    text: str
    when: dict[str, Any] = Field(default_factory=dict)

    def applies_to(self, values: dict[str, Any]) -> bool:
        """Return whether each setting in `when` has its value in `values`."""
        return all(values.get(key) == expected for key, expected in self.when.items())

    def to_departure(self) -> Departure:
        """Return the note as a departure of the method."""
        return Departure(kind="method", description=self.text)


class Fallback(Settings):
    """What happens without an input: `need` says how to obtain it, and `stand_in` describes its replacement."""

    need: str
    stand_in: str


class Recipe(Settings):
    """A model's architecture, inputs and default settings."""

    title: str
    architecture: str
    revision: int = 1
    tasks: tuple[Task, ...]
    supports: tuple[Literal["classes", "class_weights"], ...] = ()  # `datasets.NAME.classes`, `train.class_weights`
    needs: tuple[str, ...] = ()
    learns_overlaps: bool = False  # it can be trained on aspects that share a word, which a tagger cannot
    downloads: Names = ()  # hub networks that the model loads although no option names them
    extra: Literal["relations", "matching", "rotations"] | None = None
    enabled_by: dict[str, str] = Field(default_factory=dict)  # for a need or `extra`, the option that switches it on
    files: dict[str, Fallback] = Field(default_factory=dict)  # the options that name a file which the user must obtain
    networks: dict[str, tuple[str, ...]] = NETWORK_OPTIONS
    options: dict[str, Any] = Field(default_factory=dict)  # the model's arguments
    choices: dict[str, list[Any]] = Field(default_factory=dict)
    unused_when: dict[str, dict[str, Any]] = Field(default_factory=dict)  # an option, and values that each disable it
    positive_options: tuple[str, ...] = ()  # the integer options that cannot be 0
    min_warmup_steps: int = 0  # the least that a `warmup` in `train` may shrink to
    train: dict[str, Any] = Field(default_factory=dict)
    features: dict[str, Any] = Field(default_factory=dict)
    quick: dict[str, Any] = Field(default_factory=dict)
    skip: dict[str, str] = Field(default_factory=dict)  # a profile under which it is not run, and why
    notes: tuple[Note, ...] = ()
    differences: tuple[Note, ...] = ()  # from the authors' code; only a table with published numbers footnotes them
    conventions: dict[str, str] = Field(default_factory=dict)  # a score, and the one published under its name
    gflop: float = 10  # the rough cost of training on one example, which orders cells and weighs progress
    megabytes: float = 440  # the rough size of its weights
    quick_share: float = 0.05  # the fraction of both that is left under the quick profile

    @property
    def is_zero_shot(self) -> bool:
        """Whether the model is used as pretrained, so that no seed changes its result."""
        return self.train.get("epochs") == 0

    def is_enabled(self, name: str, options: dict[str, Any]) -> bool:
        """Return whether a model with `options` reads the need or the extra corpus `name`."""
        return name not in self.enabled_by or bool(options[self.enabled_by[name]])


class Profile(Settings):
    """A named set of settings and resources that applies to every cell of a sweep."""

    description: str
    departure: str | None = None
    quick: bool = False  # the recipes' `quick` and `quick_share` apply
    stand_ins: dict[str, str] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    cpus: int  # the most that a trial or a feature actor takes
    gpus: float  # the fraction of a GPU for a feature actor


class Source(Settings):
    """A file of a benchmark, pinned by its commit and its checksum."""

    source: str  # OWNER/REPOSITORY/COMMIT/PATH on GitHub
    sha256: str


class Benchmark(Settings):
    """A public dataset: how to recognise it, and where to fetch it."""

    aspects: dict[str, list[int]]  # for each split, its negative, neutral and positive aspects
    digests: dict[str, str]  # of the content of its published splits and side files
    description_digests: dict[str, str] = Field(default_factory=dict)  # by file, as a cell that reads it records them
    images: str
    image_digests: dict[str, str]  # for each split, of its published image files
    files: dict[str, Source]


SECTIONS: dict[str, type[Settings]] = {
    "train": TrainingConfig,
    "curriculum": Pacing,
    "data": DataConfig,
    "features": FeatureConfig,
}
