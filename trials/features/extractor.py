"""What every extractor shares: opening images, and what to store for those that cannot be read."""

from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
import torch
from PIL import Image

from trials.cells.cell import Feature
from trials.data.images import read_unchanged, try_image
from trials.errors import InputError
from trials.features.cache import Entry, ExtractionJob, Values
from trials.features.catalog import EXTRACTORS, METRIC, check_local_files
from trials.features.pending import Pending
from trials.networks.hardware import choose_precision, use_precision
from trials.plugins.registry import Registry


@dataclass
class Item:
    """The inputs from which an extractor computes one cache entry."""

    content: dict[str, Any]
    files: dict[str, str]
    after: Any  # the Entry of the feature that this one comes after
    image: Any = None

    def read(self, kind: str) -> bytes:
        """Read the file, which must still be the one whose digest names the cache entry."""
        return read_unchanged(self.files[kind], self.content[kind])


class Extractor:
    """The base class of extractors. One is built from a feature's settings, and called on a chunk of items."""

    side = 224  # the image size that it needs

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def __call__(self, items: list[Item]) -> list[Values]:
        """Compute the values to store for each item."""
        raise NotImplementedError


def extract(feature: Feature, jobs: list[ExtractionJob], device: torch.device, registry: Registry) -> None:
    """Compute and write the cache entry of each job. An unreadable image gets zeros and an error message."""
    extractor = load_extractor(feature, device, registry)
    items = [Item(job.content, job.files, job.after) for job in jobs]
    problems = [""] * len(items)
    for index, item in enumerate(items if "image" in feature.reads else []):
        item.image = try_image(item.read("image") if "image" in item.files else None, extractor.side)
        if isinstance(item.image, str):
            problems[index] = item.image
            # A blank image goes through the network only to give the shapes of the zeros that are stored.
            item.image = Image.new("RGB", (224, 224))
    with torch.no_grad(), use_precision(device, choose_precision("auto", device)):
        results = extractor(items)
    for job, values, problem in zip(jobs, results, problems, strict=True):
        Entry(*job.entry).write(_create_blank_values(values, problem) if problem else values)


def extract_in_process(pending: Pending, device: torch.device, registry: Registry) -> None:
    """Run the whole feature stage in this process."""
    for chunks in pending.group_by_depth():
        for feature, jobs in chunks:
            extract(feature, jobs, device, registry)


def _create_blank_values(values: Values, problem: str) -> Values:
    zeros: Values = {name: np.zeros_like(value) for name, value in values.items() if not isinstance(value, str)}
    return zeros | {"problem": problem}


def load_extractor(feature: Feature, device: torch.device, registry: Registry) -> Extractor:
    """Return the extractor of `feature`. The last shipped one stays loaded."""
    if feature.extractor == METRIC:
        return _import_extractor_class(METRIC)(registry.get_metric(feature.settings["name"]))
    return _load_shipped_extractor(feature.model_dump_json(), device)


@lru_cache(maxsize=1)
def _load_shipped_extractor(feature_json: str, device: torch.device) -> Extractor:
    feature = Feature.model_validate_json(feature_json)
    check_local_files(feature)
    try:
        return _import_extractor_class(feature.extractor)(device, **feature.settings)
    except ModuleNotFoundError as error:  # an export, or a worker, can lack what the plan found installed
        raise InputError(f"the feature {feature.extractor!r} needs {error.name}, which is not installed") from None


def _import_extractor_class(extractor: str) -> Any:
    spec = EXTRACTORS[extractor]
    return getattr(import_module(f"trials.features.{spec.module}"), spec.name)


def resize_to_squares(items: list[Item], side: int) -> np.ndarray:
    """Resize the images to B×3×side×side bytes. A fixed size keeps an image's features independent of its batch."""
    resized = [np.asarray(item.image.resize((side, side), Image.Resampling.BICUBIC)) for item in items]
    return np.stack(resized).transpose(0, 3, 1, 2)


def to_float16(tensor: torch.Tensor) -> np.ndarray:
    """Convert `tensor` to a float16 array on the CPU."""
    return tensor.to("cpu", torch.float16).numpy()
