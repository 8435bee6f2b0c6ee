"""Layers of settings. A key is dotted, as in `train.epochs`, and each value records its source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from trials.errors import InputError, suggest_name

GRID = "grid."


@dataclass(frozen=True)
class SettingsLayer:
    """Settings by dotted key, each with the source that error messages name."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # for a key, a more exact source than the name: a file's line

    def get_source(self, key: str) -> str:
        """Return the source of `key`, or else that of its grid axis, a child key, or the nearest parent key."""
        child_keys = [other for other in self.sources if other.startswith(f"{key}.")]
        parent_keys = sorted((other for other in self.sources if key.startswith(f"{other}.")), key=len, reverse=True)
        sources = (self.sources.get(candidate) for candidate in (key, GRID + key, *child_keys, *parent_keys))
        return next(filter(None, sources), self.name)

    def create_error(self, key: str, cause: object) -> InputError:
        """Create an error that names the source of `key`, and then `cause`."""
        source = self.get_source(key)
        return InputError(f"{source}: {cause}" if source else str(cause))

    def get_section(self, name: str) -> dict[str, Any]:
        """Return the values of the section `name`, without its prefix in their keys."""
        prefix = f"{name}."
        return {key.removeprefix(prefix): value for key, value in self.values.items() if key.startswith(prefix)}

    def select_keys(self, keys: Iterable[str]) -> "SettingsLayer":
        """Return a layer that holds only `keys`."""
        return SettingsLayer(self.name, {key: self.values[key] for key in keys}, self.sources)

    def select_grid_point(self, point: Mapping[str, Any]) -> "SettingsLayer":
        """Replace each grid axis by its value at one point of the grid. Axes that the point lacks are left out."""
        values = {key: value for key, value in self.values.items() if not key.startswith(GRID)}
        values |= {axis: point[axis] for axis in self.get_section("grid") if axis in point}
        return SettingsLayer(self.name, values, self.sources)

    def validate[M: BaseModel](self, kind: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
        """Build `kind` from dotted keys. `prefix` leads from this layer's keys to those of `values`."""
        try:
            return kind.model_validate(self._unflatten(values, prefix))
        except ValidationError as error:
            first = error.errors()[0]
            key = prefix + ".".join(map(str, first["loc"]))
            cause = f"{key}: {first['msg'].removeprefix('Value error, ')}"
            if first["type"] == "extra_forbidden":
                allowed_keys = _list_allowed_keys(kind, first["loc"][:-1])
                cause = f"unknown key {key!r}. {suggest_name(str(first['loc'][-1]), allowed_keys)}"
            elif first["type"] != "missing":
                cause += f", not {first['input']!r}"
            raise self.create_error(key, cause) from None

    def _unflatten(self, flat: Mapping[str, Any], prefix: str) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for key in sorted(flat, key=lambda key: any(other.startswith(f"{key}.") for other in flat)):
            *parents, last = key.split(".")
            section = nested
            for parent in parents:
                section = section.setdefault(parent, {})
            if last in section and flat[key] is not None:
                raise self.create_error(prefix + key, f"{prefix}{key} is given both as a value and as a section")
            section.setdefault(last, flat[key])
        return nested


def merge(layers: Iterable[SettingsLayer]) -> SettingsLayer:
    """Merge `layers` into one.

    Each layer overrides those before it. A single value replaces a grid axis of its key, and the reverse.
    """
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for layer in layers:
        for key in layer.values:
            other_form = key.removeprefix(GRID) if key.startswith(GRID) else GRID + key
            values.pop(other_form, None)
            sources.pop(other_form, None)
        values |= layer.values
        sources |= {key: layer.sources.get(key) or layer.get_source(key) for key in layer.values}
    return SettingsLayer("", values, sources)


def flatten(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Convert nested mappings to one dictionary with dotted keys, each starting with `prefix`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _list_allowed_keys(kind: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    """List the keys that are allowed at `location` in the model `kind`."""
    schema = kind.model_json_schema()
    node = schema
    for step in location:
        node = node.get("properties", {}).get(step) or node.get("additionalProperties") or node["items"]
        node = next((option for option in node.get("anyOf", []) if "$ref" in option), node)
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    return list(node["properties"])
