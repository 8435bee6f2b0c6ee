"""From a sweep's name or file to its tables, each with the layers that the user's files and command line give it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.settings.catalog import get_data_directory, list_sweep_files, load_benchmarks, load_profiles
from orchestrator.settings.extension import PRESENTATION_KEYS, extend_file
from orchestrator.settings.layers import SettingsLayer, merge
from orchestrator.settings.reading import MAX_BYTES, read_file, read_overrides
from orchestrator.settings.schema import Profile, Sweep
from trials.data.dataset import require_path
from trials.data.text import read_text
from trials.errors import InputError, create_unknown_name_error, suggest_name

MAX_INCLUDES = 5


@dataclass
class TableSweep:
    """One table, with the layers of its file and of its overrides."""

    name: str
    file: SettingsLayer  # the file that declares the table
    overrides: list[SettingsLayer]  # the files that include it, innermost first, and then the command line
    directory: Path  # where the relative paths of its rows start

    def __post_init__(self) -> None:
        merged = self.merged = merge([self.file, *self.overrides])
        sweep_values = {key: value for key, value in merged.values.items() if _is_sweep_key(key)}
        self.sweep: Sweep = SettingsLayer("", sources=self.file.sources | merged.sources).validate(Sweep, sweep_values)
        profiles = load_profiles()
        if self.sweep.profile not in profiles:
            raise merged.create_error(
                "profile", f"unknown profile {self.sweep.profile!r}. {suggest_name(self.sweep.profile, profiles)}"
            )
        self.profile: Profile = profiles[self.sweep.profile]
        self.grid: dict[str, list[Any]] = {}
        for axis, values in merged.get_section("grid").items():
            if axis in merged.values:
                raise merged.create_error(axis, f"{axis} is both a grid axis and a single setting")
            if not values:
                raise merged.create_error(axis, f"grid.{axis} is empty")
            self.grid[axis] = list({repr(value): value for value in values}.values())


def _is_sweep_key(key: str) -> bool:
    return key.partition(".")[0] in Sweep.model_fields


def select_cell_keys(layer: SettingsLayer) -> SettingsLayer:
    """Leave out the keys that describe the sweep as a whole."""
    return layer.select_keys(key for key in layer.values if not _is_sweep_key(key))


def load_sweep(name: str, overrides: Iterable[str] = ()) -> list[TableSweep]:
    """Load the tables of a shipped sweep or a sweep file, and those that it includes, with `overrides` applied."""
    tables: dict[str, TableSweep] = {}
    for table in _load_tables(name, [read_overrides(overrides)]):
        first = tables.setdefault(table.name, table)
        if first.file.name != table.file.name:
            raise InputError(
                f"{first.file.name} and {table.file.name} would both be the table {table.name}. Rename one."
            )
        if first.merged.values != table.merged.values:
            raise InputError(f"{table.file.name} is included twice with different settings. Make those a grid axis.")
    return list(tables.values())


def load_settings(overrides: Iterable[str], name: str = "") -> TableSweep:
    """Make a sweep that has no file."""
    return TableSweep(name, SettingsLayer(""), [read_overrides(overrides)], Path.cwd())


def find_sweep_file(name: str) -> Path:
    """Return the file of the shipped sweep `name`, or else the existing file at the path `name`."""
    path = list_sweep_files().get(name) or Path(name).absolute()
    if not path.is_file():
        if path.suffix in (".yaml", ".yml"):
            require_path(path)
        raise create_unknown_name_error("sweep", name, list_sweep_files())
    return path


def read_sweep_text(name: str) -> str:
    """Return the content of the file of the sweep `name`."""
    return read_text(find_sweep_file(name), MAX_BYTES)


def _load_tables(name: str, overrides: list[SettingsLayer]) -> Iterator[TableSweep]:
    if len(overrides) > MAX_INCLUDES + 1:
        raise InputError(f"{find_sweep_file(name)}: sweeps include each other more than {MAX_INCLUDES} deep")
    table = _load_table(name, overrides)
    has_table = not table.sweep.include or bool(table.file.get_section("table"))
    own_sections = ("include", "table") if has_table else ("include",)
    inherited_layers = [
        layer.select_keys(key for key in layer.values if key.partition(".")[0] not in own_sections)
        for layer in (table.file, *overrides)
    ]
    for included in table.sweep.include:
        yield from _load_tables(included, inherited_layers)
    if has_table:
        yield table


def _load_table(name: str, overrides: list[SettingsLayer]) -> TableSweep:
    merged_overrides = merge(overrides)
    if "extends" in merged_overrides.values:
        raise merged_overrides.create_error("extends", "extends belongs in a sweep file, beside the rows that it adds")
    file, directory = _read_sweep(name, merged_overrides)
    if file.get_section("table"):
        _reject_table_overrides(merged_overrides)
    return TableSweep(name if name in list_sweep_files() else Path(name).stem, file, overrides, directory)


def _read_sweep(name: str, overrides: SettingsLayer, depth: int = 0) -> tuple[SettingsLayer, Path]:
    """Return the layer of a sweep with all that it extends, and the directory at which its relative paths start."""
    path = find_sweep_file(name)
    if name in list_sweep_files():
        file = read_file(path, f"the sweep {name}", get_data_directory())
        return file if "include" in file.values else _apply_default_datasets(file, overrides), get_data_directory()
    file = read_file(path, str(path), path.parent)
    base_name = file.values.get("extends")
    if base_name is None:
        return file.select_keys(key for key in file.values if key != "extends"), path.parent
    if not isinstance(base_name, str):
        raise file.create_error("extends", f"extends takes the name or the path of one sweep, not {base_name!r}")
    if "include" in file.values:
        raise file.create_error("extends", "a file cannot have both extends and include. Include it from another file.")
    if depth == MAX_INCLUDES:
        raise file.create_error("extends", f"sweeps extend each other more than {MAX_INCLUDES} deep")
    try:
        find_sweep_file(base_name)
    except InputError as error:
        raise file.create_error("extends", error) from None
    base, base_directory = _read_sweep(base_name, merge([file, overrides]), depth + 1)
    TableSweep(base_name, base, [], base_directory)  # validates the rows of `base`
    return extend_file(base, base_directory, file), path.parent


def _reject_table_overrides(overrides: SettingsLayer) -> None:
    for key in overrides.values:
        if key.partition(".")[0] == "table" and key not in PRESENTATION_KEYS:
            raise overrides.create_error(
                key, f"{key} would redefine the file's table. Set a row's settings by their own keys."
            )


def _apply_default_datasets(shipped: SettingsLayer, overrides: SettingsLayer) -> SettingsLayer:
    """A shipped sweep runs on the fetched benchmarks, unless the user gives the path of a dataset."""
    keys = (key.rpartition(".") for key in overrides.get_section("datasets"))
    user_prefixes = tuple(f"datasets.{name}." for name, _, last in keys if last in ("path", "train"))
    if user_prefixes:
        return shipped.select_keys(
            key
            for key in shipped.values
            if not key.startswith("datasets.") or (key.startswith(user_prefixes) and not key.endswith(".synthetic"))
        )
    if shipped.get_section("datasets"):
        return shipped
    paths = {f"datasets.{name}.path": str(get_data_directory() / name) for name in load_benchmarks()}
    return SettingsLayer(shipped.name, paths | shipped.values, shipped.sources)
