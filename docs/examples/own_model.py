"""A classifier whose text decides how much of the image to let in."""

from torch import nn

import mabsa


@mabsa.model(
    "gated",
    tasks=["masc"],
    needs=["grid"],
    options={"encoder": "google-bert/bert-base-uncased"},
    train={"lr": 5e-5, "epochs": 6},
)
class Gated(mabsa.Classifier):
    def __init__(self, setup, encoder):
        super().__init__(setup)
        self.encoder = mabsa.TextEncoder(setup, encoder, max_pieces=128)
        width = self.encoder.width
        self.project = nn.Linear(setup.width("grid"), width)
        self.gate, self.head = nn.Linear(width, 1), nn.Linear(width, 3)

    def inputs(self, example):
        return {"text": self.encoder.pieces.pair(example.marked, example.term), "grid": example.stored("grid")}

    def forward(self, batch):
        text, image = self.encoder.pooled(batch["text"]), self.project(batch["grid"].mean(1))
        return self.head(text + self.gate(text).sigmoid() * image)
