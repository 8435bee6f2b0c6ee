"""Mask R-CNN and Faster R-CNN from detectron2, an optional install."""

import math
from pathlib import Path
from typing import Any

import detectron2
import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg
from detectron2.data import MetadataCatalog
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model

from trials.errors import InputError
from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.features.objects import REGIONS, pack_detections
from trials.networks import hub
from trials.networks.hardware import use_precision

BATCH_SIZE = 8
PADDING = 32  # detectron2 pads each side of an image to a multiple of this
MASK_HEAD_PREFIX = "roi_heads.mask_head."


class StrictCheckpointer(DetectionCheckpointer):
    """Raises on tensors that do not fit the network, which fvcore drops with only a log message."""

    def __init__(self, network: torch.nn.Module, checkpoint: str, has_mask_head: bool) -> None:
        """`has_mask_head` says that the `checkpoint` may hold a mask head, although `network` is built without it."""
        super().__init__(network)
        self.checkpoint = checkpoint
        self.unused_prefixes = (MASK_HEAD_PREFIX,) if has_mask_head else ()

    def _log_incompatible_keys(self, incompatible: Any) -> None:
        unexpected = [name for name in incompatible.unexpected_keys if not name.startswith(self.unused_prefixes)]
        names_by_problem = {
            "have another shape": [name for name, *_ in incompatible.incorrect_shapes],
            "are missing": incompatible.missing_keys,
            "belong to another network": unexpected,
        }
        for problem, names in names_by_problem.items():
            if names:
                cause = f"{len(names)} tensors {problem}, such as {names[0]}"
                raise InputError(f"{self.checkpoint} does not fit this detector: {cause}")


class Rcnn(Extractor):
    """Detects objects with a detectron2 R-CNN, and stores their box-head features, boxes and names."""

    def __init__(self, device: torch.device, config: str, checkpoint: str, side: int) -> None:
        settings = get_cfg()
        # By path, because `detectron2.model_zoo` imports pkg_resources, which setuptools no longer ships.
        settings.merge_from_file(str(Path(detectron2.__file__).parent / "model_zoo" / "configs" / f"{config}.yaml"))
        settings.MODEL.DEVICE = str(device)
        has_mask_head = settings.MODEL.MASK_ON
        settings.MODEL.MASK_ON = False  # only boxes are read
        settings.MODEL.ROI_HEADS.SCORE_THRESH_TEST = 0.0
        settings.TEST.DETECTIONS_PER_IMAGE = REGIONS
        self.network = build_model(settings).eval()
        StrictCheckpointer(self.network, checkpoint, has_mask_head).load(str(hub.fetch_file(checkpoint)))
        self.names = MetadataCatalog.get(settings.DATASETS.TRAIN[0]).thing_classes
        self.device = device
        self.side = side

    def __call__(self, items: list[Item]) -> list[Values]:
        # Images of one padded size share a batch, so that none depends on the others in its batch.
        inputs = [self._preprocess_image(item) for item in items]
        groups: dict[tuple[int, ...], list[int]] = {}
        for index, image in enumerate(inputs):
            groups.setdefault(tuple(math.ceil(length / PADDING) for length in image.shape[1:]), []).append(index)
        results: dict[int, Values] = {}
        with use_precision(self.device, "float32"):  # its box operators have no bfloat16 kernels
            for group in groups.values():
                for start in range(0, len(group), BATCH_SIZE):
                    indices = group[start : start + BATCH_SIZE]
                    results |= zip(
                        indices,
                        self._detect_objects([items[index] for index in indices], [inputs[index] for index in indices]),
                    )
        return [results[index] for index in range(len(items))]

    def _preprocess_image(self, item: Item) -> torch.Tensor:
        shape = ResizeShortestEdge.get_output_shape(item.image.height, item.image.width, self.side, self.side * 5 // 3)
        resized = np.asarray(item.image.resize((max(1, shape[1]), max(1, shape[0]))))
        return torch.from_numpy(resized[:, :, ::-1].transpose(2, 0, 1).astype(np.float32))  # BGR

    def _detect_objects(self, items: list[Item], inputs: list[torch.Tensor]) -> list[Values]:
        heads = self.network.roi_heads
        images = self.network.preprocess_image([{"image": image} for image in inputs])
        feature_maps = self.network.backbone(images.tensor)
        proposals, _ = self.network.proposal_generator(images, feature_maps)
        instances, _ = heads(images, feature_maps, proposals)
        pooled = heads.box_pooler(
            [feature_maps[name] for name in heads.box_in_features], [detections.pred_boxes for detections in instances]
        )
        results = []
        for item, detections, regions in zip(items, instances, heads.box_head(pooled).split(list(map(len, instances)))):
            boxes = detections.pred_boxes.tensor.cpu().numpy() / np.tile(detections.image_size[::-1], 2)
            names = [self.names[label] for label in detections.pred_classes.tolist()]
            results.append(pack_detections(item, regions.cpu().numpy(), boxes, detections.scores.cpu().numpy(), names))
        return results
