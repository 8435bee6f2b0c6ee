"""Joins the plans that two output directories have for one table, such as those of different seeds or rows."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from orchestrator.store.tables import AnyRow, PlannedTable, Section, TrainedRow
from trials.cells.departures import deduplicate_departures


def join_tables(first: PlannedTable, second: PlannedTable, get_group: Callable[[str], str]) -> PlannedTable | None:
    """Return a table with the sections, rows and seeds of both, or None if they are not parts of one table.

    `get_group` returns the group of a cell's id. A row never joins cells that differ in more than their seed.
    """
    excluded_fields = {"format", "name", "sections"}
    if first.model_dump(exclude=excluded_fields) != second.model_dump(exclude=excluded_fields):
        return None
    sections = _join_lists(
        first.sections, second.sections, attrgetter("dataset"), partial(_join_sections, get_group=get_group)
    )
    return None if sections is None else first.model_copy(update={"sections": sections})


def _join_sections(first: Section, second: Section, get_group: Callable[[str], str]) -> Section | None:
    if first.model_dump(exclude={"rows"}) != second.model_dump(exclude={"rows"}):
        return None
    rows = _join_lists(first.rows, second.rows, attrgetter("name"), partial(_join_rows, get_group=get_group))
    return None if rows is None else first.model_copy(update={"rows": rows})


def _join_lists[T](
    first: list[T], second: list[T], get_key: Callable[[T], str], join: Callable[[T, T], T | None]
) -> list[T] | None:
    """Return the items of both lists, with those of one key joined, or None if `join` refuses a pair."""
    items = {get_key(item): item for item in first}
    for item in second:
        joined = join(items.get(get_key(item), item), item)
        if joined is None:
            return None
        items[get_key(item)] = joined
    return list(items.values())


def _join_rows(first: AnyRow, second: AnyRow, get_group: Callable[[str], str]) -> AnyRow | None:
    if first == second:
        return first
    if not (isinstance(first, TrainedRow) and isinstance(second, TrainedRow)):
        return None
    excluded_fields = {"cells", "departures"}
    if first.model_dump(exclude=excluded_fields) != second.model_dump(exclude=excluded_fields):
        return None
    if {get_group(cell.id) for cell in first.cells} != {get_group(cell.id) for cell in second.cells}:
        return None
    departures = {
        task: deduplicate_departures([*first.departures.get(task, []), *second.departures.get(task, [])])
        for task in first.departures | second.departures
    }
    cells = list(dict.fromkeys([*first.cells, *second.cells]))
    return first.model_copy(update={"cells": cells, "departures": departures})
