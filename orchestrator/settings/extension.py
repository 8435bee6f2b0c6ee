"""`extends`: a sweep file that adds rows to the table of another."""

import re
from pathlib import Path
from typing import Any

from orchestrator.settings.layers import SettingsLayer, flatten, merge
from orchestrator.settings.reading import resolve_path
from orchestrator.settings.schema import RowSpec

ROWS = "table.rows"
PRESENTATION_KEYS = ("table.title", "table.notes", "table.gains", "table.plot", "table.x")
"""Only these keys of a file's table may be overridden. The others say what was published."""
EXTENDABLE_TABLE_KEYS = (ROWS, *PRESENTATION_KEYS)
CONCATENATED_KEYS = (ROWS, "table.notes", "plugins")


def extend_file(base: SettingsLayer, base_directory: Path, extension: SettingsLayer) -> SettingsLayer:
    """Return the layer of a file that holds `base` and then `extension`.

    The rows, notes and plug-ins of `extension` follow those of `base`, and its other keys replace them. The relative
    paths in the table of `base` start at `base_directory`.
    """
    if not base.values.get(ROWS) or "include" in base.values:
        raise extension.create_error("extends", f"extends needs one table with rows, and {base.name} is not one")
    for key in extension.values:
        if key.partition(".")[0] == "table" and key not in EXTENDABLE_TABLE_KEYS:
            allowed_keys = ", ".join(EXTENDABLE_TABLE_KEYS)
            cause = f"{key} would redefine the table of {base.name}. With extends, a file may set {allowed_keys}"
            raise extension.create_error(key, cause)
    base = _resolve_table_paths(base, base_directory)
    merged = merge([base, extension])
    values = {key: value for key, value in merged.values.items() if key != "extends"}
    for key in CONCATENATED_KEYS:
        if key in values:
            values[key] = [*_convert_to_list(base.values.get(key)), *_convert_to_list(extension.values.get(key))]
    row_count = len(base.values[ROWS])
    sources = {_shift_row_index(key, row_count): source for key, source in extension.sources.items()}
    return SettingsLayer(extension.name, values, base.sources | sources | merged.sources)


def _convert_to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _shift_row_index(key: str, offset: int) -> str:
    return re.sub(r"(?<=^table\.rows\.)\d+", lambda match: str(int(match[0]) + offset), key)


def _resolve_table_paths(layer: SettingsLayer, directory: Path) -> SettingsLayer:
    """Make the paths in the protocol and the rows of a validated `layer` absolute."""

    def resolve_settings(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: resolve_path(key, value, directory) for key, value in flatten(settings).items()}

    def resolve_files(names: Any) -> list[str]:
        return [str(directory / Path(name).expanduser()) for name in _convert_to_list(names)]

    def resolve_row(row: dict[str, Any]) -> dict[str, Any]:
        resolved = resolve_settings({key: value for key, value in row.items() if key not in RowSpec.model_fields})
        resolved["only_on"] = {name: resolve_settings(values) for name, values in row.get("only_on", {}).items()}
        resolved["departures"] = resolve_settings(row.get("departures", {}))
        resolved["predictions"] = {name: resolve_files(files) for name, files in row.get("predictions", {}).items()}
        return {key: value for key, value in row.items() if key in RowSpec.model_fields} | resolved

    protocol = flatten(resolve_settings(layer.get_section("table.protocol")), "table.protocol.")
    rows = list(map(resolve_row, layer.values[ROWS]))
    return SettingsLayer(layer.name, layer.values | protocol | {ROWS: rows}, layer.sources)
