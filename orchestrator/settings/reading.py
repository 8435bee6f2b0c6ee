"""Reads a sweep file or the command line as a layer, with its shorthands expanded and its paths absolute."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CollectionEndEvent, CollectionStartEvent, YAMLError
from ruamel.yaml.events import AliasEvent, NodeEvent

from orchestrator.settings.layers import GRID, SettingsLayer, flatten
from orchestrator.settings.schema import AXES
from trials.data.text import read_text
from trials.errors import InputError, create_line_error

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 100_000
COMMAND_LINE = "the command line"
NULLABLE_SECTIONS = ("grid", "train", "curriculum", "data", "features", "datasets", "extras")
_NON_PATH_KEYS = re.compile(r"table\.|datasets\.[^.]+\.(columns|classes|labels|format)\b")


def read_file(path: Path, name: str, base_directory: Path) -> SettingsLayer:
    """Read a sweep file as a layer.

    `name` is what messages call the file, and its relative paths start at `base_directory`.
    """
    text = read_text(path, MAX_BYTES)
    try:
        document = _compose_within_limits(text)
        values = YAML(typ="safe").load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise create_line_error(path, mark.line + 1 if mark else 1, getattr(error, "problem", None) or error) from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(values, dict):
        raise create_line_error(path, 1, "expected keys and values, such as 'grid: {model: [bert]}'")
    sources = {}
    for key, line in _iter_key_lines(document):
        if key in sources:  # once with dots, and once inside its section
            raise create_line_error(path, line, f"{key} is given twice")
        sources[key] = f"{name}, line {line}"
    return _expand_shorthands(SettingsLayer(name, flatten(values), sources), base_directory)


def read_overrides(overrides: Iterable[str]) -> SettingsLayer:
    """Parse the command line's `KEY=VALUE` arguments as a layer."""
    values: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"expected KEY=VALUE, not {override!r}")
        value: Any = text
        try:
            if text.strip().startswith(("[", "{", "'", '"')) or not any(mark in text for mark in "#:&*!%@`|>"):
                _compose_within_limits(text)
                value = YAML(typ="safe").load(text)
        except (YAMLError, ValueError) as error:
            raise InputError(f"{override}: {getattr(error, 'problem', None) or error}") from None
        for dotted_key, leaf_value in flatten({key.strip(): value}).items():
            values.pop(dotted_key, None)  # so that the last mention also comes last
            values[dotted_key] = leaf_value
    return _expand_shorthands(SettingsLayer(COMMAND_LINE, values), Path.cwd())


def _expand_shorthands(layer: SettingsLayer, base_directory: Path) -> SettingsLayer:
    """Write `model: bert` as `grid.model: [bert]`, and make paths absolute."""
    values = {}
    sources = dict(layer.sources)
    for layer_key, value in layer.values.items():
        if value is None and layer_key in NULLABLE_SECTIONS:
            continue  # a section whose lines are all commented out
        key = GRID + layer_key if layer_key in AXES else layer_key
        if key in values and layer.name != COMMAND_LINE:
            raise layer.create_error(layer_key, f"{key.removeprefix(GRID)} is given both inside and outside the grid")
        if key.startswith(GRID) and not isinstance(value, list):
            value = [value]
        values[key] = resolve_path(key, value, base_directory)
        sources[key] = layer.get_source(layer_key)
    return SettingsLayer(layer.name, values, sources)


def resolve_path(key: str, value: Any, base_directory: Path) -> Any:
    """Make `value` absolute if it names a file or a directory, and otherwise return it unchanged."""
    if isinstance(value, list):
        return [resolve_path(key, item, base_directory) for item in value]
    key = key.removeprefix(GRID).removeprefix("search.")
    is_file = key.startswith(("datasets.", "extras.")) or key.endswith(("checkpoint", "init_from"))
    if is_file and isinstance(value, int | float) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str) or key in (*AXES, "profile", "experiment") or _NON_PATH_KEYS.match(key):
        return value
    path = Path(os.path.abspath(base_directory / Path(value).expanduser()))  # noqa: PTH100 (symlinks stay unresolved)
    is_model = value.startswith(("./", "../", "~")) or (len(value) < 250 and (path / "config.json").is_file())
    return str(path) if is_file or is_model or value.endswith((".py", ".yaml", ".yml")) else value


def _compose_within_limits(text: str) -> Any:
    """Return the YAML's nodes, once it is known not to nest or expand past the limits."""
    sizes: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    value_count = 0
    for event in YAML(typ="safe").parse(text):
        if isinstance(event, AliasEvent):
            is_recursive = any(event.anchor == open_anchor for open_anchor, _ in open_collections)
            value_count += sizes.get(event.anchor, MAX_VALUES if is_recursive else 1)
        elif isinstance(event, NodeEvent):
            value_count += 1
        if isinstance(event, CollectionStartEvent):
            open_collections.append((event.anchor, value_count))
        elif isinstance(event, CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            sizes[anchor or ""] = value_count - start_count + 1
        if len(open_collections) > MAX_DEPTH or value_count > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
            raise ValueError(f"line {event.start_mark.line + 1} goes past the limit of {limits}")
    return YAML(typ="safe").compose(text)


def _iter_key_lines(node: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Yield each dotted key with its line. The items of a list are numbered from 0."""
    if node.id == "mapping":
        for key, value in node.value:
            yield f"{prefix}{key.value}", key.start_mark.line + 1
            yield from _iter_key_lines(value, f"{prefix}{key.value}.")
    elif node.id == "sequence":
        for index, item in enumerate(node.value):
            if item.id == "mapping":
                yield f"{prefix}{index}", item.start_mark.line + 1
                yield from _iter_key_lines(item, f"{prefix}{index}.")
