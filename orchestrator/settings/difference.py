"""The one difference between what a row runs and what it stands for.

A row's label, its variant, its departures and its right to the published numbers are all read from here.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trials.cells.departures import Departure


@dataclass(frozen=True)
class UsedSetting:
    """A setting that reaches a cell, beside the two values that it is compared with."""

    key: str
    value: Any
    source: str
    text: str  # the value, as tables show it
    instead_of: str | None  # the published value in words, where this one differs from it
    as_in_recipe: bool


@dataclass(frozen=True)
class Difference:
    """The settings that reach a cell, each compared with its published value and its recipe's."""

    settings: list[UsedSetting]

    @property
    def variant_settings(self) -> dict[str, str]:
        """The settings that tell this cell from the plain recipe. They are the same in every table that shows it."""
        varied = (
            setting
            for setting in self.settings
            if not setting.as_in_recipe and setting.key not in ("model", "strategy")
        )
        return {format_key(setting.key): setting.text for setting in varied}

    def list_changed_keys(self) -> list[str]:
        """List the keys whose value is not the published one."""
        return [setting.key for setting in self.settings if setting.instead_of is not None]

    def list_departures(self, excluded_keys: Collection[str] = ()) -> list[Departure]:
        """List a departure for each changed setting outside `excluded_keys`."""
        return [
            Departure(kind="setting", key=format_key(setting.key), actual=setting.text, expected=setting.instead_of)
            for setting in self.settings
            if setting.instead_of is not None and setting.key not in excluded_keys
        ]


def format_key(key: str) -> str:
    """Return `key` as tables show it.

    A side file's key needs no dataset, since each row stands under the name of its own.
    """
    return key.split(".", 2)[2] if key.startswith("datasets.") else key


def format_value(value: Any, other_values: Collection[Any] = ()) -> str:
    """Format `value` briefly. A path keeps the fewest trailing parts that distinguish it from `other_values`."""
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    if isinstance(value, float):
        return f"{value:g}" if float(f"{value:g}") == value else repr(value)
    if not Path(str(value)).is_absolute():
        return str(value)
    parts = Path(value).parts
    other_parts = [Path(str(other)).parts for other in other_values if other != value]
    part_count = next(
        (n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in other_parts)), len(parts)
    )
    return str(Path(*parts[-part_count:]))
