"""Resolves the row names in `baseline` and `ensemble` to the rows that the grid makes of them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

Point = dict[str, Any]
"""A value for each grid axis that applies to a row."""


class RowIndex:
    """The rows of a table on one dataset, by declared name and grid point."""

    def __init__(self) -> None:
        self._entries: dict[str, list[tuple[Point, str]]] = defaultdict(list)

    def add_row(self, declared_name: str, point: Point, name: str) -> None:
        """Record that the row `declared_name` is called `name` at `point`."""
        self._entries[declared_name].append((point, name))

    def list_points(self, declared_names: Iterable[str]) -> list[Point]:
        """List the points at which any of `declared_names` has a row."""
        return [point for declared_name in declared_names for point, _ in self._entries[declared_name]]

    def list_rows(self, declared_names: Iterable[str]) -> list[str]:
        """List all rows that the grid makes of `declared_names`."""
        return list(dict.fromkeys(name for declared in declared_names for _, name in self._entries[declared]))

    def find_rows(self, declared_names: Iterable[str], target: Point) -> list[str]:
        """Find the first row of each of `declared_names` that agrees with `target` on the axes that both have.

        A name is left out if the sweep selects no such row.
        """
        names = []
        for declared_name in declared_names:
            for point, name in self._entries[declared_name]:
                if all(target.get(key, value) == value for key, value in point.items()):
                    names.append(name)
                    break
        return names
