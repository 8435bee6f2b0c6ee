"""CLIP embeddings of images, texts and objects: the inputs of both noise metrics."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import open_clip
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn.functional import normalize

from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.features.objects import crop_objects
from trials.features.phrases import extract_noun_phrases
from trials.networks import hub
from trials.networks.hardware import use_float32

BATCH_SIZE = 32


class _Float32Sequential(nn.Sequential):
    def forward(self, pixels: Tensor) -> Tensor:
        with use_float32(pixels):
            return super().forward(pixels)


class Clip:
    """An OpenCLIP network with its image transform and its tokenizer."""

    def __init__(self, weights: str, device: torch.device) -> None:
        name = f"local-dir:{hub.fetch(weights)}"
        network, _, self.transform = open_clip.create_model_and_transforms(name, device=device)
        self.network = network.eval()
        if hasattr(network.visual, "conv1"):  # pixels rounded to bfloat16 would move some cosines by 0.008
            network.visual.conv1 = _Float32Sequential(network.visual.conv1)
        self.tokenizer = open_clip.get_tokenizer(name)
        self.device = device

    def embed_images(self, images: list[Image.Image]) -> Tensor:
        """Return a unit-length embedding for each image."""
        pixels = torch.stack([self.transform(_limit_aspect_ratio(image)) for image in images]).to(self.device)
        return normalize(torch.cat([self.network.encode_image(batch) for batch in pixels.split(BATCH_SIZE)]).float())

    def embed_texts(self, texts: list[str]) -> Tensor:
        """Return a unit-length embedding for each text."""
        return normalize(
            torch.cat([self._encode_tokens(batch) for batch in self.tokenizer(texts).split(BATCH_SIZE)]).float()
        )

    def split_text(self, words: Sequence[str]) -> list[str]:
        """Halve a post until each part fits the 77 tokens that CLIP reads."""
        text = " ".join(words)
        middle = len(words) // 2
        if not middle or len(self.tokenizer.encode(text)) + 2 <= self.tokenizer.context_length:
            return [text]
        return [*self.split_text(words[:middle]), *self.split_text(words[middle:])]

    def _encode_tokens(self, ids: Tensor) -> Tensor:
        """Compute `encode_text` without the padding, which a causal model's end token never sees."""
        clip = self.network
        end_indices = ids.argmax(1)
        length = int(end_indices.max()) + 1
        states = clip.token_embedding(ids[:, :length].to(self.device)) + clip.positional_embedding[:length]
        states = clip.transformer(states, attn_mask=clip.attn_mask[:length, :length])
        return clip.ln_final(states[torch.arange(len(ids)), end_indices]) @ clip.text_projection


def _limit_aspect_ratio(image: Image.Image) -> Image.Image:
    """Crop a very narrow image to a square. The transform upscales before it crops, which would make it huge."""
    return ImageOps.fit(image, (224, 224)) if max(image.size) > 10 * min(image.size) else image


load_clip = lru_cache(maxsize=1)(Clip)


class ClipExtractor(Extractor):
    """The base class of the extractors that share one loaded CLIP network."""

    def __init__(self, device: torch.device, weights: str) -> None:
        self.clip = load_clip(weights, device)


def _compute_mean_embeddings(embed: Callable[[list[Any]], Tensor], groups: list[list[Any]]) -> list[Values]:
    embeddings = embed([member for group in groups for member in group]).cpu()
    return [{"embedding": normalize(part.mean(0), dim=0).numpy()} for part in embeddings.split(list(map(len, groups)))]


class ImageEmbedding(ClipExtractor):
    """Embeds the whole image."""

    def __call__(self, items: list[Item]) -> list[Values]:
        return _compute_mean_embeddings(self.clip.embed_images, [[item.image] for item in items])


class CropEmbedding(ClipExtractor):
    """Averages the embeddings of the detected objects. Without any, it embeds the whole image."""

    side = 448

    def __call__(self, items: list[Item]) -> list[Values]:
        return _compute_mean_embeddings(
            self.clip.embed_images, [crop_objects(item.image, item.after) or [item.image] for item in items]
        )


class TextEmbedding(ClipExtractor):
    """Embeds the text, or averages over its noun phrases or aspects. Without any, it falls back to the text."""

    def __init__(self, device: torch.device, weights: str, of: str) -> None:
        super().__init__(device, weights)
        self.of = of

    def __call__(self, items: list[Item]) -> list[Values]:
        return _compute_mean_embeddings(
            self.clip.embed_texts,
            [self._list_terms(item) or self.clip.split_text(item.content["words"]) for item in items],
        )

    def _list_terms(self, item: Item) -> list[str]:
        return extract_noun_phrases(item.content["words"]) if self.of == "phrases" else item.content.get("aspects", [])
