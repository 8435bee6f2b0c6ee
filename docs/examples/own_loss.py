"""BERT with the focal loss, which weighs down the examples that are already classified well."""

from torch.nn.functional import cross_entropy

import mabsa
from trials.models.bert import BertPair


@mabsa.model("focal", like="bert", options={"gamma": 2.0})
class Focal(BertPair):
    def __init__(self, setup, gamma, **options):
        super().__init__(setup, **options)
        self.gamma = gamma

    def loss(self, batch):
        losses = cross_entropy(self(batch).float(), batch["label"], reduction="none")
        return ((1 - (-losses).exp()) ** self.gamma * losses).mean()
