"""Compares each setting that reaches a cell with its published value, and with its recipe's."""

from collections.abc import Iterator

from orchestrator.planning.resolution import Findings, ResolutionContext
from orchestrator.settings.difference import Difference, UsedSetting, format_value
from orchestrator.settings.precedence import Stacks, describe_profile
from orchestrator.settings.resolver import Configuration, resolve
from orchestrator.settings.schema import FeatureConfig, Recipe
from orchestrator.settings.sweeps import TableSweep
from trials.cells.cell import Cell
from trials.cells.settings import DataConfig, Pacing, TrainingConfig

REQUIRED_FILE_KEYS = ("features.vilbert_checkpoint",)
"""Like a recipe's `files`, these name a file that the user must obtain, so giving one is no departure."""


def list_data_keys(data: DataConfig, reads_features: bool) -> list[str]:
    """List the keys of the `data` section that can reach a cell."""
    keys = ["images", "swapped"] if reads_features else []
    keys += ["shots", "train_fraction", "folds"]
    is_enabled = {"draw": data.shots or data.train_fraction < 1, "full_dev": data.shots, "fold": data.folds}
    return [*keys, *(key for key in is_enabled if is_enabled[key])]


def find_difference(
    table: TableSweep, cell: Cell, context: ResolutionContext, findings: Findings, recipe: Recipe, stacks: Stacks
) -> Difference:
    """Compare every setting and side file that reaches `cell`."""
    actual = context.configuration
    published = resolve(stacks.published, recipe)
    plain = resolve(stacks.recipe, recipe)
    keys = ["model", "strategy", *cell.options, *(f"train.{name}" for name in TrainingConfig.model_fields)]
    if cell.train != actual.train and published.train.select_by != "last":
        keys.remove("train.select_by")  # the task has no accuracy, and selects by F1 as the published run does
    if "init_from" in actual.settings.values:
        keys.append("init_from")
    if cell.curriculum:
        keys += [f"curriculum.{name}" for name in Pacing.model_fields]
    keys += [f"data.{name}" for name in list_data_keys(cell.data, bool(cell.features or cell.noise))]
    keys += [f"features.{name}" for name in FeatureConfig.model_fields if name in findings.settings]
    file_keys = (*REQUIRED_FILE_KEYS, *recipe.files)
    settings = [compare_setting(table, key, actual, published, plain, key in file_keys) for key in keys]
    return Difference([*settings, *_compare_side_files(table, context, findings, published)])


def compare_setting(
    table: TableSweep,
    key: str,
    actual: Configuration,
    published: Configuration,
    plain: Configuration,
    is_required_file: bool = False,
) -> UsedSetting:
    """Compare the value of `key` in `actual` with the `published` one, and with that of the `plain` recipe."""
    value = actual.settings.values[key]
    expected = published.settings.values.get(key)
    instead_of = None
    if value != expected and not (is_required_file and expected is None):
        instead_of = format_value(expected, [value])
        if published.settings.get_source(key) == describe_profile(table):
            instead_of = f"{describe_profile(table)}'s {instead_of}"
    text = format_value(value, [expected, *table.grid.get(key, [])])
    as_in_recipe = value == plain.settings.values.get(key)
    return UsedSetting(key, value, actual.settings.get_source(key), text, instead_of, as_in_recipe)


def _compare_side_files(
    table: TableSweep, context: ResolutionContext, findings: Findings, published: Configuration
) -> Iterator[UsedSetting]:
    """A benchmark's side file is judged by its content. Any other differs only where a grid axis or a row varies it."""
    dataset = context.dataset
    actual = context.configuration.settings
    for kind in dict.fromkeys([*findings.sources, *(["fewshot"] if context.data.shots else [])]):
        key = f"{dataset.key}.{'images' if kind == 'image' else kind}"
        path = dataset.get_source_path(kind)
        if path is None:
            continue
        is_varied = key in actual.values
        is_published = dataset.is_published(kind)
        instead_of = None
        if is_published is False:
            instead_of = "the published file"
        elif is_published is None and is_varied and actual.values[key] != published.settings.values.get(key):
            instead_of = "the dataset's own"
        source = actual.get_source(key) if is_varied else table.merged.sources.get(key, "the dataset's directory")
        text = format_value(str(path), table.grid.get(key, []))
        yield UsedSetting(
            key, str(path), source, text, instead_of, is_published or (is_published is None and not is_varied)
        )
