"""ITM (Yu et al., 2022): a relevance gate on the regions, then the aspect's match among them."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, kl_div, normalize
from torchvision.ops import box_iou

from trials.blocks.fusion import CrossLayer, Pooler, SelfLayer, create_head, create_linear, prepend_vector
from trials.blocks.text import TextEncoder
from trials.errors import InputError
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.networks.transformer import Packing
from trials.plugins.registry import model

MIN_IOU = 0.5
BOX_WEIGHT = 0.5


@model("itm")
class Itm(Classifier):
    """A classifier that gates the regions by their relevance, and matches the aspect against them."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, regions: int, relation: bool) -> None:
        super().__init__(setup)
        self.encoder = TextEncoder(setup, encoder, max_pieces)
        self.regions = regions
        width = self.encoder.width
        # The bias starts at zero, because a random one would dominate the normalised regions.
        self.project = create_linear(setup.width("regions"), width)
        self.look = SelfLayer(width)
        self.read = CrossLayer(width)
        self.match = CrossLayer(width)
        self.fuse = SelfLayer(width)
        self.pool = Pooler(width)
        self.head = create_head(width, len(self.classes))
        layers = Dropout(0.3), create_linear(width, 1), nn.Flatten(), Dropout(0.3), create_linear(regions, 2)
        self.relevance = nn.Sequential(*layers) if relation else None
        self.auxiliary = "matching" if "matching" in setup.extras else None

    def inputs(self, example: Example) -> ModelInput:
        model_input = {
            "text": self.encoder.pieces.pair(example.marked.lower(), example.term.lower()),
            "regions": example.stored("regions", rows=self.regions),
        }
        if not example.post.labels:
            return model_input
        related, *box = example.post.labels
        boxes = torch.from_numpy(example.array("regions", "boxes")[: self.regions])
        if not boxes.any() and example.array("regions").any():
            raise InputError(f"the regions of {example.post.image} have no 'bbox', which the matching labels need")
        iou = box_iou(torch.tensor([box], dtype=torch.float32), boxes).nan_to_num()
        return model_input | {"related": int(related), "target": normalize(iou * (iou >= MIN_IOU), p=1)[0].numpy()}

    def gate_regions(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the text's states, the regions scaled by their relevance, and the logits of that relevance."""
        states = self.encoder(batch["text"])
        regions = normalize(batch["regions"].flatten(1)).view_as(batch["regions"])
        regions = self.read(self.look(self.project(regions)), states, memory_mask=batch["text"]["mask"])
        if self.relevance is None:
            return states, regions, regions.new_empty(0)
        logits = self.relevance(regions).float()
        return states, regions * logits.softmax(-1)[:, 1, None, None], logits

    def forward(self, batch: Batch) -> Tensor:
        states, regions, _ = self.gate_regions(batch)
        matched = self.match(self.encoder.pooler(states)[:, None], regions)[:, 0]
        fused = self.fuse.compute_first_position(*prepend_vector(matched, states, batch["text"]["mask"]))
        return self.head(self.pool(fused))

    def auxiliary_loss(self, batch: Batch) -> Tensor:
        states, regions, logits = self.gate_regions(batch)
        query = self.encoder.pooler(states)
        attention = self.match.attention
        keys_values = attention.project_keys_values(regions.flatten(0, 1), Packing.from_padded(regions))
        scores = attention.compute_scores(query, Packing.from_padded(query[:, None]), keys_values).float().mean(1)[:, 0]
        box_loss = BOX_WEIGHT * kl_div(scores.log_softmax(-1), batch["target"], reduction="batchmean")
        return box_loss if self.relevance is None else box_loss + cross_entropy(logits, batch["related"])
