"""DETR, the detector that needs nothing beyond pip. Its decoder states serve as regions."""

import torch
from torchvision.ops import box_convert
from transformers import AutoModelForObjectDetection

from trials.features.cache import Values
from trials.features.extractor import Extractor, Item, resize_to_squares
from trials.features.objects import pack_detections
from trials.networks.pretrained import load_network, normalise

CPU_PIXELS_PER_BATCH = 800_000


class Detr(Extractor):
    """Detects objects with DETR, and stores their decoder states, boxes and names."""

    def __init__(self, device: torch.device, weights: str, side: int) -> None:
        self.device = device
        self.side = side
        self.network = load_network(AutoModelForObjectDetection, weights).to(device, memory_format=torch.channels_last)

    def __call__(self, items: list[Item]) -> list[Values]:
        batch_size = len(items) if self.device.type == "cuda" else max(1, CPU_PIXELS_PER_BATCH // self.side**2)
        return [
            values
            for start in range(0, len(items), batch_size)
            for values in self._detect_objects(items[start : start + batch_size])
        ]

    def _detect_objects(self, items: list[Item]) -> list[Values]:
        output = self.network(
            pixel_values=normalise(torch.from_numpy(resize_to_squares(items, self.side)).to(self.device))
        )
        scores, labels = output.logits.float().softmax(-1)[..., :-1].cpu().max(-1)  # the last class is "nothing"
        boxes = box_convert(output.pred_boxes.float().cpu(), "cxcywh", "xyxy").numpy()
        regions = output.last_hidden_state.float().cpu().numpy()
        names = [[self.network.config.id2label[label] for label in row] for row in labels.tolist()]
        return [pack_detections(*parts) for parts in zip(items, regions, boxes, scores.numpy(), names)]
