"""The resolver: from an ordered list of layers to one typed configuration."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from orchestrator.settings.layers import SettingsLayer, flatten, merge
from orchestrator.settings.schema import SECTIONS, FeatureConfig, Recipe
from trials.cells.settings import DataConfig, Pacing, TrainingConfig
from trials.data.dataset import require_path
from trials.errors import suggest_name

DEFAULTS = SettingsLayer(
    "the default", {"strategy": "none"} | flatten({name: kind().model_dump() for name, kind in SECTIONS.items()})
)


@dataclass(frozen=True)
class Configuration:
    """The validated sections and model options of one cell."""

    train: TrainingConfig
    curriculum: Pacing
    data: DataConfig
    features: FeatureConfig
    options: dict[str, Any]  # the model's own
    settings: SettingsLayer  # all of the above by dotted key, each with its source


def resolve(layers: Iterable[SettingsLayer], recipe: Recipe | None = None) -> Configuration:
    """Merge and validate `layers`. Later layers win. Options that the model of `recipe` does not have are left out."""
    merged = merge(layers)
    sections: dict[str, Any] = {
        name: merged.validate(kind, merged.get_section(name), f"{name}.") for name, kind in SECTIONS.items()
    }
    if recipe:
        _reject_ignored_schedule_keys(merged, sections["train"], recipe)
    options = {name: _resolve_option(merged, recipe, name) for name in recipe.options} if recipe else {}
    values = merged.values | options | flatten({name: section.model_dump() for name, section in sections.items()})
    return Configuration(**sections, options=options, settings=SettingsLayer("", values, merged.sources))


def _reject_ignored_schedule_keys(merged: SettingsLayer, train: TrainingConfig, recipe: Recipe) -> None:
    """Raise if `train` has a `warmup` or a `decay` that is not the recipe's, and that its schedule would ignore."""
    ignored_key = "warmup" if train.schedule in ("exponential", "inverse") else "decay"
    if getattr(train, ignored_key) not in (0, recipe.train.get(ignored_key)):
        cause = (
            f"train.{ignored_key} has no effect with train.schedule={train.schedule}, which {recipe.title} uses here"
        )
        raise merged.create_error(f"train.{ignored_key}", cause)


def _resolve_option(merged: SettingsLayer, recipe: Recipe, name: str) -> Any:
    """Validate the option `name`, which takes the type of its default."""
    raw_value = merged.values[name]
    kind: type = type(recipe.options[name])
    try:
        value = _get_type_adapter(kind).validate_python(raw_value)
    except ValidationError as error:
        raise merged.create_error(name, f"{name}: {error.errors()[0]['msg']}, not {raw_value!r}") from None
    if value == 0 and name in recipe.positive_options:
        raise merged.create_error(name, f"{name}: Input should be greater than 0, not 0")
    if value not in recipe.choices.get(name, [value]):
        hint = suggest_name(str(value), map(str, recipe.choices[name]))
        raise merged.create_error(name, f"{name} cannot be {value!r} for {recipe.title}. {hint}")
    if isinstance(value, str) and Path(value).is_absolute():
        require_path(Path(value))
    return value


@cache
def _get_type_adapter(kind: type) -> TypeAdapter[Any]:
    constrained_types: dict[type, Any] = {type(None): str | None, int: NonNegativeInt}
    return TypeAdapter(constrained_types.get(kind, kind))
