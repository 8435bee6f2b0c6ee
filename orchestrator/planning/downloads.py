"""Lists the pretrained networks and checkpoints that cells and features load."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.settings.schema import Recipe
from trials.cells.cell import Cell, Feature
from trials.cells.exports import WEIGHTS_FILE
from trials.features.catalog import METRIC, get_network
from trials.networks import hub
from trials.plugins.registry import Registry
from trials.storage.digests import list_local_paths

HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w.-]+)?")


@dataclass(frozen=True)
class Downloads:
    """What must be on disk before any worker starts."""

    networks: tuple[hub.Download, ...] = ()  # which mabsa loads, at a recorded commit
    candidates: tuple[hub.Download, ...] = ()  # a plug-in's other options that look like hub names
    declared: tuple[str, ...] = ()  # which a plug-in loads by itself
    files: tuple[str, ...] = ()  # checkpoints, by their path or their URL

    def list_names(self) -> list[str]:
        """List the hub networks."""
        names = (download.name for download in (*self.networks, *self.candidates))
        return list(dict.fromkeys([*names, *self.declared]))


def list_downloads(
    features: Iterable[Feature], cells: Iterable[Cell], recipes: dict[str, Recipe], registry: Registry
) -> Downloads:
    """Collect what the extractors of `features` and the models of `cells` load."""
    networks: list[hub.Download] = []
    candidates: list[hub.Download] = []
    declared: list[str] = []
    files: list[str] = []
    for cell in cells:
        recipe = recipes[cell.model]
        declared += recipe.downloads
        files += list_local_paths(cell.options)
        if cell.init_from:
            files.append(str(Path(cell.init_from) / WEIGHTS_FILE))
        for option, value in cell.options.items():
            if isinstance(value, str) and option in recipe.networks:
                networks.append(hub.Download(value, recipe.networks[option]))
            elif isinstance(value, str) and HUB_NAME.fullmatch(value):
                candidates.append(hub.Download(value))
    for feature in (step for last in features for step in last.list_chain()):
        if network := get_network(feature):
            networks.append(network)
        if "checkpoint" in feature.settings:
            files.append(feature.settings["checkpoint"])
        if feature.extractor == METRIC:
            declared += registry.get_metric(feature.settings["name"]).downloads
    return Downloads(_deduplicate(networks), _deduplicate(candidates), _deduplicate(declared), _deduplicate(files))


def _deduplicate[T](items: list[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
