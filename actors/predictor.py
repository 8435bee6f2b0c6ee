"""The actor of the pool that predicts a large file. A row is a chunk of posts."""

import pickle
from pathlib import Path
from typing import Any

from trials.experiment.sources import Sources
from trials.plugins.plugin import Plugin
from trials.plugins.registry import Registry


class PredictionWorker:
    """An actor that loads an export once, and predicts pickled chunks of posts."""

    def __init__(
        self, export: Path, plugins: list[Plugin], options: dict[str, Any], sources: Sources, cpus: int, gpus: float
    ) -> None:
        """Load `export`. `options` are the keyword arguments of `Predictor`."""
        from actors.placement import acquire_device  # torch stays out of the driver
        from trials.experiment.predictor import Predictor

        registry = Registry(plugins)
        self.predictor = Predictor(export, registry, acquire_device(cpus, gpus), **options)
        self.sources = sources

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"answers": pickle.dumps(self.predictor.predict_records(pickle.loads(row["posts"]), self.sources))}
