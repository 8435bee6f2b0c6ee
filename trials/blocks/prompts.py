"""Classification by the word that a masked language model fills into a template."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import AutoModelForMaskedLM

from trials.blocks.fusion import gather_positions
from trials.blocks.pieces import build_sequence, truncate_pieces
from trials.blocks.text import TextEncoder
from trials.data.post import POLARITIES
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.hardware import use_float32

MAX_PIECES = 512


class Template(NamedTuple):
    """A cloze template and its label words.

    In `text`, IMG stands for the image's vectors, P for learned ones, A for the aspect and S for the post.
    """

    text: str
    labels: tuple[str, ...] = POLARITIES


LEARNED_TEMPLATE = Template("[CLS] IMG P [MASK] P A P S P [SEP]")


class MaskedLm(nn.Module):
    """A pretrained masked language model whose input may contain inserted vectors."""

    def __init__(self, setup: Setup, name: str, max_pieces: int) -> None:
        super().__init__()
        network = setup.load_network(AutoModelForMaskedLM, name)
        self.encoder = TextEncoder(setup, name, MAX_PIECES, network.base_model)
        self.head = network.cls if hasattr(network, "cls") else network.lm_head
        self.max_pieces = max_pieces

    def fill_template(
        self, template: Template, image_token_count: int, learned_token_count: int = 0, post: str = "", aspect: str = ""
    ) -> ModelInput:
        """Encode `template` with the `post` and the `aspect` filled in.

        IMG takes `image_token_count` slots, and each P takes `learned_token_count`. The image's slots are listed first.
        """
        pieces = self.encoder.pieces
        tokenizer = self.encoder.pieces.tokenizer
        placeholder_ids = {
            "[CLS]": [tokenizer.cls_token_id],
            "[SEP]": [tokenizer.sep_token_id],
            "[MASK]": [tokenizer.mask_token_id],
            "IMG": [tokenizer.unk_token_id] * image_token_count,
            "P": [tokenizer.unk_token_id] * learned_token_count,
            "S": self._encode_text(post),
            "A": self._encode_text(aspect),
        }
        ids: list[int] = []
        positions: dict[str, list[int]] = {"IMG": [], "P": [], "[MASK]": []}
        for name in template.text.split():
            token_ids = placeholder_ids[name] if name in placeholder_ids else pieces.of_word(name)
            positions.get(name, []).extend(range(len(ids), len(ids) + len(token_ids)))
            ids += token_ids
        labels = [pieces.of_word(word)[0] for word in template.labels]
        slots = np.array(positions["IMG"] + positions["P"])
        return build_sequence(ids) | {"slots": slots, "blank": positions["[MASK]"], "labels": labels}

    def _encode_text(self, text: str) -> list[int]:
        ids = [piece for word in text.lower().split() for piece in self.encoder.pieces.of_word(word)]
        return truncate_pieces(text, ids, self.max_pieces)

    def forward(self, text: Batch, inserts: Tensor) -> Tensor:
        """Return the B×vocabulary logits at [MASK]."""
        return self.head(gather_positions(self.encoder(text, inserts), text["blank"]))[:, 0].float()

    def compute_losses(self, text: Batch, inserts: Tensor, label: Tensor) -> Tensor:
        """Compute each example's cross-entropy of the label word over the whole vocabulary."""
        return cross_entropy(self(text, inserts), text["labels"].gather(1, label[:, None])[:, 0], reduction="none")


class PromptModel(Classifier):
    """A classifier that predicts the label word of a cloze prompt. A subclass implements `embed_image`."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, template: Template, learned: int) -> None:
        super().__init__(setup)
        self.lm = MaskedLm(setup, encoder, max_pieces)
        self.template = template
        self.learned = learned
        width = self.lm.encoder.width
        prompt_count = template.text.split().count("P") * learned
        self.prompts = nn.Parameter(torch.randn(1, prompt_count, width))
        if prompt_count:
            self.lstm = nn.LSTM(width, width // 2, num_layers=2, bidirectional=True, batch_first=True)
            self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def embed_image(self, batch: Batch) -> Tensor:
        """Return the image's B×K×D vectors."""
        raise NotImplementedError

    def encode_prompt(self, example: Example, image_token_count: int) -> ModelInput:
        """Encode the model's template for `example`."""
        return self.lm.fill_template(self.template, image_token_count, self.learned, example.post.text, example.term)

    def forward(self, batch: Batch) -> Tensor:
        return self.lm(batch["text"], self._build_inserts(batch)).gather(1, batch["text"]["labels"])

    def loss(self, batch: Batch) -> Tensor:
        losses = self.lm.compute_losses(batch["text"], self._build_inserts(batch), batch["label"])
        return self.apply_class_weights(losses, batch["label"]).mean()

    def _build_inserts(self, batch: Batch) -> Tensor:
        visual = self.embed_image(batch)
        if not self.prompts.shape[1]:
            return visual
        with use_float32(visual):
            prompts = self.mlp(self.lstm(self.prompts)[0])
        return torch.cat([visual, prompts.expand(len(visual), -1, -1)], 1)
