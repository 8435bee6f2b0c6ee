"""From a row's layers of settings to its cell, and to how that cell differs from the published one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from orchestrator.planning.comparison import find_difference, list_data_keys
from orchestrator.planning.datasets import Dataset
from orchestrator.planning.inputs import ResolvedInputs, resolve_inputs, resolve_metrics
from orchestrator.planning.resolution import Findings, ResolutionContext, Resolved
from orchestrator.planning.transfer import resolve_initial_export
from orchestrator.settings.difference import Difference
from orchestrator.settings.precedence import Stacks, describe_recipe, list_noise_layers
from orchestrator.settings.resolver import Configuration, resolve
from orchestrator.settings.schema import Recipe
from orchestrator.settings.sweeps import TableSweep
from trials.cells.cell import DATASET, Cell, Code, Content, NoiseSource
from trials.cells.departures import Departure
from trials.cells.settings import POLARITIES, DataConfig, Task
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS
from trials.data.post import Post
from trials.data.views import apply_data_config, get_imported_draw_name
from trials.plugins.registry import Registry

MAX_EXTENDED_WARMUP = 0.5

CORRECTIONS: dict[str, Callable[[Cell], bool]] = {}
"""A fix that changes only some results goes here, with a predicate for its cells. Its name enters their ids."""


@dataclass(frozen=True)
class BuiltCell:
    """A cell without its seed, id and departures, and what its table must know of it."""

    cell: Cell
    recipe: Recipe
    context: ResolutionContext
    findings: Findings
    difference: Difference
    departures: list[Departure]  # those that hold in any table
    paper_departures: list[Departure]  # differences from the authors' code, which concern only a paper's row


@dataclass(frozen=True)
class CellBuilder:
    """Builds the cells of one table."""

    table: TableSweep
    extras: dict[str, Dataset]
    registry: Registry
    allow_departures: bool

    def create_context(self, dataset: Dataset, task: Task, configuration: Configuration) -> ResolutionContext:
        """Create the context in which features are resolved. A profile that departs allows further departures."""
        allow_departures = self.allow_departures or self.table.profile.departure is not None
        return ResolutionContext(dataset, configuration, task, allow_departures)

    def resolve_dataset_noise(
        self, dataset: Dataset, task: Task, metrics: tuple[str, ...]
    ) -> Resolved[dict[str, NoiseSource]]:
        """Resolve `metrics` for every split of `dataset`, on its own images and for no particular cell."""
        configuration = replace(resolve(list_noise_layers(self.table)), data=DataConfig())
        context = self.create_context(dataset, task, configuration)
        return resolve_metrics(context, metrics, self.registry, for_all_splits=True)

    def build(self, dataset: Dataset, task: Task, model: str, recipe: Recipe, stacks: Stacks) -> BuiltCell:
        """Build the cell of `model` on `dataset` and `task`, with the settings of `stacks`."""
        context = self.create_context(dataset.resolve_for_task(task), task, resolve(stacks.actual, recipe))
        _check_support(context, model, recipe)
        inputs = resolve_inputs(context, recipe, self.extras, self.registry)
        init_from = resolve_initial_export(context, recipe)
        findings = Findings(skip_reason=self._find_skip_reason(context, recipe)) + inputs.findings + init_from.findings
        _check_train_fraction(context)
        cell = self._create_cell(context, model, recipe, inputs).model_copy(update={"init_from": init_from.value})
        difference = find_difference(self.table, cell, context, findings, recipe, stacks)
        cell = _extend_warmup(cell, context, recipe)
        corrections = tuple(name for name, affects in CORRECTIONS.items() if affects(cell))
        cell = cell.add_corrections(corrections).model_copy(update={"variant_settings": difference.variant_settings})
        values = context.configuration.settings.values | {"task": task}
        departures = [
            *iter_dataset_departures(context.dataset, _list_split_names(context.data)),
            *self._iter_profile_departures(),
            *(note.to_departure() for note in recipe.notes if note.applies_to(values)),
            *_iter_data_departures(context, recipe, has_curriculum=bool(inputs.noise)),
            *findings.departures,
        ]
        paper_departures = [note.to_departure() for note in recipe.differences if note.applies_to(values)]
        if cell.train.warmup != context.configuration.train.warmup:
            description = (
                f"The run is short, so its warm-up is extended to {recipe.min_warmup_steps} steps, or half of it"
            )
            paper_departures.append(Departure(kind="method", key="train.warmup", description=description))
        return BuiltCell(cell, recipe, context, findings, difference, departures, paper_departures)

    def _create_cell(self, context: ResolutionContext, model: str, recipe: Recipe, inputs: ResolvedInputs) -> Cell:
        configuration = context.configuration
        strategy = configuration.settings.values["strategy"]
        # Keys that cannot reach the cell are reset, so that they stay out of its id.
        data_keys = list_data_keys(configuration.data, reads_features=bool(inputs.features or inputs.noise))
        data = DataConfig(**configuration.data.model_dump(include=set(data_keys)))
        datasets = {DATASET: context.dataset} | inputs.extras
        digests = {
            role: _select_digests(dataset, role, data, inputs.findings.sources) for role, dataset in datasets.items()
        }
        code = Code(
            recipe=recipe.revision,
            model_plugin=self.registry.get_revision("model", recipe.architecture),
            strategy_plugin=self.registry.get_revision("strategy", strategy),
        )
        return Cell(
            dataset=context.dataset.name,
            task=context.task,
            model=model,
            strategy=strategy,
            seed=0,
            architecture=recipe.architecture,
            options=configuration.options,
            train=configuration.train.resolve_for_task(context.task),
            curriculum=configuration.curriculum if inputs.noise else None,
            data=data,
            features=inputs.features,
            noise=inputs.noise,
            classes=context.dataset.files.classes,
            content=Content(data=digests, code=code),
            profile=self.table.sweep.profile,
            corpora={role: dataset.corpus.id for role, dataset in datasets.items() if dataset.corpus},
        )

    def _find_skip_reason(self, context: ResolutionContext, recipe: Recipe) -> str | None:
        if context.task != "masc" and context.dataset.audit.has_categories:
            return f"the aspects of {context.dataset.name} are categories, which only masc can be given"
        return recipe.skip.get(self.table.sweep.profile)

    def _iter_profile_departures(self) -> Iterator[Departure]:
        if self.table.profile.departure:
            yield Departure(kind="profile", key="profile", description=self.table.profile.departure)


def iter_dataset_departures(dataset: Dataset, splits: list[str]) -> Iterator[Departure]:
    """Yield the departures of any score that rests on these `splits` of `dataset`."""
    if dataset.files.synthetic:
        yield Departure(kind="data", key="synthetic", description="The data is synthetic")
    for split in splits:
        if dataset.is_published(split) is False:
            yield Departure(kind="data", key=split, description=f"The {split} split is not the published one")
    yield from dataset.audit.departures


def _check_support(context: ResolutionContext, model: str, recipe: Recipe) -> None:
    """Raise an `InputError` if `model` cannot use the dataset's `classes`, or `train.class_weights`."""
    dataset = context.dataset
    create_error = context.configuration.settings.create_error
    if dataset.files.classes != POLARITIES and "classes" not in recipe.supports:
        raise create_error(
            f"{dataset.key}.classes",
            f"{model} predicts only {', '.join(POLARITIES)}, but {dataset.name} has the classes "
            f"{', '.join(dataset.files.classes)}. A model that follows them has `classes` in its recipe's `supports`",
        )
    if not context.configuration.train.class_weights:
        return
    if "class_weights" not in recipe.supports:
        cause = f"the loss of {model} cannot use it. A model that can has `class_weights` in its recipe's `supports`"
    elif context.task == "mate":
        cause = "mate has no classes to weight"
    else:
        return
    raise create_error("train.class_weights", f"train.class_weights is set, but {cause}")


def _check_train_fraction(context: ResolutionContext) -> None:
    data = context.data
    corpus = context.dataset.corpus
    if data.train_fraction == 1:
        return
    if data.shots:
        cause = "data.train_fraction and data.shots both set the size of the training split. Set only one"
    elif corpus and not any(post.aspects for post in _list_training_posts(corpus, data, context.task)):
        cause = f"data.train_fraction={data.train_fraction} leaves no training aspect in {context.dataset.name}"
    else:
        return
    raise context.configuration.settings.create_error("data.train_fraction", cause)


def _extend_warmup(cell: Cell, context: ResolutionContext, recipe: Recipe) -> Cell:
    """Return `cell` with at least the recipe's `min_warmup_steps`, up to half of the run. An explicit warm-up stays."""
    corpus = context.dataset.corpus
    is_explicit = context.configuration.settings.get_source("train.warmup") != describe_recipe(cell.model)
    if corpus is None or is_explicit or not recipe.min_warmup_steps or not cell.train.epochs:
        return cell
    step_count = cell.train.count_steps(count_training_examples(corpus, cell.data, cell.task))
    if round(cell.train.warmup * step_count) >= recipe.min_warmup_steps:
        return cell
    warmup = max(cell.train.warmup, min(recipe.min_warmup_steps / step_count, MAX_EXTENDED_WARMUP))
    return cell.model_copy(update={"train": cell.train.model_copy(update={"warmup": warmup})})


def _iter_data_departures(context: ResolutionContext, recipe: Recipe, has_curriculum: bool) -> Iterator[Departure]:
    dataset = context.dataset
    if has_curriculum:
        duration = context.configuration.curriculum.duration
        description = f"M2DF does not give the curriculum's duration T, and ours is {duration:.0%} of the steps"
        yield Departure(kind="method", key="curriculum.duration", description=description)
    if context.task != "masc" and not recipe.learns_overlaps:
        yield from dataset.audit.tagger_departures


def count_training_examples(corpus: Corpus, data: DataConfig, task: Task) -> int:
    """Count the aspects (`masc`) or the posts that a cell trains on."""
    posts = _list_training_posts(corpus, data, task)
    return sum(len(post.aspects) for post in posts) if task == "masc" else len(posts)


def _list_training_posts(corpus: Corpus, data: DataConfig, task: Task) -> list[Post]:
    is_sampled = data.shots or data.train_fraction < 1
    return apply_data_config(corpus, data, 0, task)["train"] if is_sampled else corpus.splits["train"]


def _list_split_names(data: DataConfig) -> list[str]:
    return [*SPLITS, *(get_imported_draw_name(split, data) for split in SPLITS)]


def _select_digests(dataset: Dataset, role: str, data: DataConfig, sources: tuple[str, ...]) -> dict[str, str]:
    """Select the digests of just the splits and sources that the cell reads."""
    splits = _list_split_names(data) if role == DATASET else ["train"]
    digests = dataset.corpus.digests if dataset.corpus else {}
    return {part: digests[part] for part in (*splits, *sources) if part in digests}
