"""A plug-in's noise metric, run and cached like any other feature."""

import numpy as np

from trials.errors import InputError
from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.plugins.registry import Registration


class UserMetric(Extractor):
    """Calls a plug-in's metric on each post's text and image."""

    side = 10_000  # images are never reduced

    def __init__(self, metric: Registration) -> None:
        self.metric = metric

    def __call__(self, items: list[Item]) -> list[Values]:
        scores = [float(self.metric.value(" ".join(item.content["words"]), item.image)) for item in items]
        for score in scores:
            if not 0 <= score <= 1:
                raise InputError(f"the metric {self.metric.name!r} returned {score}; noise lies between 0 and 1")
        return [{"noise": np.array([score])} for score in scores]
