"""Reads a stored cell, setup or result of any released format."""

import re
from pathlib import Path
from typing import Any

from trials.cells.cell import Cell
from trials.cells.records import Result
from trials.storage.files import read_json

FORMAT_2_QFORMER_PARTS = ("qformer.", "query_tokens")


def read_cell(stored: dict[str, Any]) -> Cell:
    """Return the cell of a `cell.json` or of an export."""
    if "format" not in stored:
        stored = _from_format_1(stored)
    return Cell.model_validate(_from_format_2(stored) if "variant" in stored else stored)


def read_setup(stored: dict[str, Any], cell: Cell) -> dict[str, Any]:
    """Return the content of the `setup.json` of `cell`. Formats 1 and 2 did not record the parts of a network."""
    if "parts" in stored:
        return stored
    qformer = cell.options.get("qformer")
    return stored | {"parts": {qformer: FORMAT_2_QFORMER_PARTS} if qformer else {}}


def read_result(path: Path) -> Result:
    """Read a `result.json`. Format 1 recorded no timestamps, so the file's mtime stands for the end of the run."""
    stored = read_json(path)
    if "ended_at" not in stored:
        stored["ended_at"] = path.stat().st_mtime
        stored["started_at"] = stored["ended_at"] - stored["train_seconds"] - stored["eval_seconds"]
    return Result.model_validate(stored)


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept noise among the features, as `noise.METRIC.SIDE`, and the revisions in a list."""
    features: dict[str, Any] = {}
    noise: dict[str, dict[str, Any]] = {}
    for name, feature in stored["features"].items():
        if not name.startswith("noise."):
            features[name] = feature
        elif feature["extractor"] in ("imported", "metric"):
            noise[name.removeprefix("noise.")] = {"scores": feature}
        else:
            metric, _, side = name.removeprefix("noise.").rpartition(".")
            noise.setdefault(metric, {})[side] = feature
    data = dict(stored["content"])
    code = dict(zip(("trainer", "recipe", "model_plugin", "strategy_plugin"), data.pop("code")))
    return stored | {"features": features, "noise": noise, "content": {"data": data, "code": code}}


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept the variant as one text, and gave CLIP a setting that only changed the feature's id."""
    migrated = {key: value for key, value in stored.items() if key != "variant"}
    pairs = re.split(r" (?=[\w.]+=)", stored["variant"]) if stored["variant"] else []
    migrated["variant_settings"] = dict(pair.partition("=")[::2] for pair in pairs)
    migrated["features"] = _move_id_settings(stored["features"])
    migrated["noise"] = {metric: _move_id_settings(source) for metric, source in stored["noise"].items()}
    return migrated


def _move_id_settings(features: dict[str, Any]) -> dict[str, Any]:
    def migrate_feature(feature: dict[str, Any]) -> dict[str, Any]:
        settings = dict(feature["settings"])
        id_settings = {"long_posts": settings.pop("long_posts")} if "long_posts" in settings else {}
        return feature | {"settings": settings, "id_settings": id_settings}

    return {name: feature and migrate_feature(feature) for name, feature in features.items()}
