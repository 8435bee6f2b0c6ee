"""Label Studio's exports. JSON has each task's `data` and `annotations`; JSON-MIN and CSV have a list of regions."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from pydantic import BaseModel

from trials.data.data_file import DataFile
from trials.data.formats.parsing import has_keys, iter_items, list_matching_keys, parse_list, parse_records
from trials.data.oddities import Oddity
from trials.data.row_reader import Row, RowAspect
from trials.data.terms import Term


class _Region(BaseModel):
    start: int
    end: int
    text: str = ""
    labels: list[str]


class _Result(BaseModel):
    value: dict[str, Any] = {}


class _Annotation(BaseModel):
    result: list[_Result]
    was_cancelled: bool = False


def is_label_studio(file: DataFile) -> bool:
    """Return whether the records are tasks, or have a list of regions."""
    return _has_tasks(file) or bool(_list_region_keys(file))


def read_label_studio(file: DataFile) -> Iterator[Row]:
    """Yield a row for each task. The regions of all its annotations are merged."""
    if _has_tasks(file):
        return parse_records(file, _add_annotations, nested_key="data")
    return parse_records(file, partial(_add_regions, _list_region_keys(file)))


def _has_tasks(file: DataFile) -> bool:
    return file.has_objects and "annotations" in file.samples and isinstance(file.samples.get("data"), dict)


def _list_region_keys(file: DataFile) -> list[str]:
    return list_matching_keys(file, lambda item: has_keys(item, "start", "end", "labels"))


def _add_regions(keys: list[str], row: Row, record: dict[str, Any]) -> Row:
    return row._replace(aspects=list(_iter_aspects(iter_items(record, keys))))


def _add_annotations(row: Row, record: dict[str, Any]) -> Row:
    annotations = map(_Annotation.model_validate, parse_list(record.get("annotations")))
    submitted = [annotation for annotation in annotations if not annotation.was_cancelled]
    regions = (result.value for annotation in submitted for result in annotation.result if "labels" in result.value)
    return row._replace(aspects=list(_iter_aspects(regions)), oddities=[] if submitted else [Oddity.NOT_ACCEPTED])


def _iter_aspects(regions: Iterable[Any]) -> Iterator[RowAspect]:
    """Yield an aspect for each label. A region's text checks its offsets, which some releases count in UTF-16."""
    for region in map(_Region.model_validate, regions):
        term = Term(region.text, str(region.start), str(region.end)) if region.text.strip() else None
        yield from (RowAspect(label, (region.start, region.end), term) for label in region.labels or [""])
