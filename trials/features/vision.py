"""Whole-image features: a convolutional grid, a transformer's patches, or the pixels themselves."""

import torch
from transformers import AutoModel, InstructBlipVisionModel

from trials.features.cache import Values
from trials.features.extractor import Extractor, Item, resize_to_squares, to_float16
from trials.networks import hub
from trials.networks.pretrained import (
    IMAGENET,
    ImageFormat,
    get_image_format,
    load_backbone,
    load_config,
    load_network,
    normalise,
    read_part,
)
from trials.storage.files import read_json


class Grid(Extractor):
    """The backbone's last convolutional map, with a row for each of its cells."""

    def __init__(self, device: torch.device, weights: str, normalised: bool, own_format: bool = False) -> None:
        """With `own_format`, timm's data config gives the size and statistics of the images instead of ImageNet's."""
        self.device = device
        self.normalised = normalised
        self.network = load_backbone(hub.fetch(weights)).eval().to(device, memory_format=torch.channels_last)
        self.format = get_image_format(self.network) if own_format else IMAGENET
        self.side = self.format.side

    def __call__(self, items: list[Item]) -> list[Values]:
        pixels = torch.from_numpy(resize_to_squares(items, self.side)).to(self.device)
        feature_maps = self.network.forward_features(
            normalise(pixels, self.format) if self.normalised else pixels / 255
        )
        return [{"grid": grid} for grid in to_float16(feature_maps.flatten(2).transpose(1, 2))]


class Pixels(Extractor):
    """The resized image itself, for the models that tune their own backbone."""

    def __init__(self, device: torch.device, side: int) -> None:
        self.side = side

    def __call__(self, items: list[Item]) -> list[Values]:
        return [{"pixels": pixels} for pixels in resize_to_squares(items, self.side)]


class Patches(Extractor):
    """The states of InstructBLIP's vision encoder, or of any other vision transformer."""

    def __init__(self, device: torch.device, weights: str, side: int) -> None:
        directory = hub.fetch(weights, hub.VISION)
        config = load_config(directory)
        if config.model_type == "instructblip":
            network = InstructBlipVisionModel(config.vision_config)
            network.load_state_dict(read_part(directory, "vision_model.", hub.VISION))
        else:
            network = load_network(AutoModel, str(directory))
        if (directory / "preprocessor_config.json").exists():
            processor = read_json(directory / "preprocessor_config.json")
        else:
            processor = read_json(directory / "processor_config.json")["image_processor"]
        self.format = ImageFormat(side, processor["image_mean"], processor["image_std"])
        self.network = network.eval().to(device)
        self.device = device
        self.side = side

    def __call__(self, items: list[Item]) -> list[Values]:
        pixels = normalise(torch.from_numpy(resize_to_squares(items, self.side)).to(self.device), self.format)
        return [{"patches": patches} for patches in to_float16(self.network(pixel_values=pixels).last_hidden_state)]
