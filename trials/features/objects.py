"""What detectors store: an image's most confident regions, and the class names of those above a threshold."""

from pathlib import Path

import numpy as np
from PIL import Image

from trials.data.imported import read_regions
from trials.errors import InputError
from trials.features.cache import Entry, Values
from trials.features.extractor import Extractor, Item

REGIONS = 100
SCORE_THRESHOLD = 0.7
MAX_OBJECTS = 10


def pack_detections(item: Item, regions: np.ndarray, boxes: np.ndarray, scores: np.ndarray, names: list[str]) -> Values:
    """Build the cache entry of an image's detections, in descending order of score.

    `boxes` holds corners as fractions of the image's size. They are stored in the pixel coordinates of its file.
    """
    order = np.argsort(-scores, kind="stable")
    objects = [names[n] for n in order[:MAX_OBJECTS] if scores[n] >= SCORE_THRESHOLD]
    size = item.image.info.get("size", item.image.size)
    return _pad_detections(regions[order], boxes[order].clip(0, 1) * np.tile(size, 2)) | {"names": "\n".join(objects)}


def _pad_detections(regions: np.ndarray, boxes: np.ndarray) -> Values:
    pad_width = ((0, max(0, REGIONS - len(regions))), (0, 0))
    return {
        "regions": np.pad(regions[:REGIONS], pad_width).astype(np.float16),
        "boxes": np.pad(boxes[:REGIONS], pad_width).astype(np.float32),
    }


def read_object_names(entry: Entry) -> list[str]:
    """Read the class names of the detected objects, in descending order of score."""
    return entry.read_text("names").splitlines()


def crop_objects(image: Image.Image, entry: Entry, only: str | None = None) -> list[Image.Image]:
    """Crop each detected object from `image`, or only those of the class named `only`."""
    scale = image.width / image.info.get("size", image.size)[0]
    boxes = [
        (box * scale).tolist()
        for name, box in zip(read_object_names(entry), entry.read_array("boxes"))
        if only in (None, name)
    ]
    return [image.crop((x, y, max(right, x + 2), max(bottom, y + 2))) for x, y, right, bottom in boxes]


class ImportedRegions(Extractor):
    """Reads precomputed region features from the dataset's files. An image without a file gets zeros."""

    def __init__(self, device: object, width: int) -> None:
        self.width = width

    def __call__(self, items: list[Item]) -> list[Values]:
        return [self._load_regions(item) for item in items]

    def _load_regions(self, item: Item) -> Values:
        if not item.files:
            return _pad_detections(np.zeros((0, self.width)), np.zeros((0, 4)))
        ((kind, file),) = item.files.items()
        arrays = read_regions(Path(file), item.read(kind))
        width = arrays["regions"].shape[1]
        if width != self.width:
            raise InputError(f"{file} has regions of {width} numbers, where other files have {self.width}")
        return _pad_detections(**arrays)
