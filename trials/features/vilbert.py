"""The cosine of ViLBERT's two pooled states, which replaces CLIP's in M2DF's Table 10."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from trials.data.imported import read_boxes, read_regions
from trials.errors import InputError
from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.features.objects import MAX_OBJECTS
from trials.features.phrases import extract_noun_phrases
from trials.networks import hub
from trials.networks.pretrained import load_tokenizer
from trials.networks.vilbert import Vilbert


class VilbertCosine(Extractor):
    """Computes the cosine of ViLBERT's pooled text and image states, each averaged over a post's texts.

    The whole text is paired with all regions. A noun phrase or an aspect is paired with the most confident ones.
    """

    side = 8  # only the image's size is read

    def __init__(self, device: torch.device, checkpoint: str, weights: str, of: str) -> None:
        """Load ViLBERT from `checkpoint`, and the tokenizer of the BERT that `weights` names."""
        self.network = Vilbert(checkpoint).eval().to(device)
        self.tokenizer = load_tokenizer(hub.fetch(weights))
        self.device = device
        self.of = of

    def __call__(self, items: list[Item]) -> list[Values]:
        """Compute each item's cosine. A post without regions gets NaN, and so the highest noise."""
        cosines = [
            self._compute_cosine(item) if {"regions", "boxes"} <= item.files.keys() else np.nan for item in items
        ]
        return [{"cosine": np.array([cosine])} for cosine in cosines]

    def _compute_cosine(self, item: Item) -> float:
        texts = self._tokenize_texts(item)
        ids = pad_sequence(list(map(torch.tensor, texts)), batch_first=True).to(self.device)
        regions, locations = (tensor.to(self.device).expand(len(texts), -1, -1) for tensor in self._load_regions(item))
        text, image = self.network(
            ids, ids > 0, regions, locations, torch.ones_like(locations[..., 0], dtype=torch.bool)
        )
        return float(torch.cosine_similarity(text.float().mean(0), image.float().mean(0), dim=0))

    def _tokenize_texts(self, item: Item) -> list[list[int]]:
        """Tokenize the item's terms or its text. One that exceeds the network's input length is split."""
        words = item.content["words"]
        tokenizer = self.tokenizer
        max_tokens = len(self.network.positions) - 2
        terms = extract_noun_phrases(words) if self.of == "phrases" else item.content.get("aspects", [])
        encoded = tokenizer(list(terms) or [" ".join(words)], add_special_tokens=False)["input_ids"]
        parts = (ids[start : start + max_tokens] for ids in encoded for start in range(0, max(1, len(ids)), max_tokens))
        return [[tokenizer.cls_token_id, *part, tokenizer.sep_token_id] for part in parts]

    def _load_regions(self, item: Item) -> tuple[Tensor, Tensor]:
        """Load the regions and their locations. As in ViLBERT's training, their mean is prepended as the image."""
        file = Path(item.files["regions"])
        expected_width = self.network.project.in_features
        regions = read_regions(file, item.read("regions"))["regions"]
        if regions.shape[1] != expected_width:
            raise InputError(f"{file} has regions of {regions.shape[1]} numbers, and ViLBERT reads {expected_width}")
        boxes = read_boxes(Path(item.files["boxes"]), item.read("boxes"), len(regions))
        selection = slice(None if self.of == "text" else MAX_OBJECTS)
        corners = np.vstack([[0, 0, 1, 1], boxes[selection] / np.tile(item.image.info.get("size", item.image.size), 2)])
        locations = np.column_stack([corners, (corners[:, 2:] - corners[:, :2]).prod(1)])
        regions = np.vstack([regions[selection].mean(0), regions[selection]])
        return torch.from_numpy(regions).float(), torch.from_numpy(locations).float()
