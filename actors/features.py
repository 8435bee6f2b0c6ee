"""The actor of Ray Data's pools. A row is a chunk of cache entries to compute."""

import json
import pickle
from functools import cached_property
from typing import Any

from trials.plugins.plugin import Plugin, format_plugin_error
from trials.plugins.registry import Registry


class FeatureWorker:
    """An actor that runs feature extractors, and writes their output to the cache."""

    def __init__(self, cpus: int, gpus: float, plugins: list[Plugin]) -> None:
        from actors.placement import get_worker_placement  # torch stays out of the driver

        self.cpus = cpus
        self.gpus = gpus
        self.plugins = plugins
        self.placement = json.dumps(get_worker_placement())
        self.registry = Registry(plugins)

    @cached_property
    def device(self) -> Any:
        from actors.placement import acquire_device

        return acquire_device(self.cpus, self.gpus)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        from trials.features.extractor import extract

        feature, jobs = pickle.loads(row["chunk"])
        result = {"entries": len(jobs), "place": self.placement, "error": ""}
        try:
            extract(feature, jobs, self.device, self.registry)
        except Exception as error:  # Ray Data would wrap it in its own tracebacks
            result["error"] = f"the extractor {feature.extractor} failed: {format_plugin_error(error, self.plugins)}"
        return result
