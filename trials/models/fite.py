"""FITE (Yang et al., 2022): one encoder reads the caption, another the face text, and a gate mixes them."""

from torch import Tensor, nn

from trials.blocks.fusion import create_head
from trials.blocks.text import TextEncoder
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.models.capbert import encode_caption_pair
from trials.plugins.registry import model


@model("fite")
class Fite(Classifier):
    """A classifier on a gated sum of the caption encoding and the face text encoding."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int) -> None:
        super().__init__(setup)
        self.scene, self.faces = (TextEncoder(setup, encoder, max_pieces) for _ in range(2))
        width = self.scene.width
        self.map_scene, self.map_faces, self.gate = (nn.Linear(width, width) for _ in range(3))
        self.head = create_head(width, len(self.classes))

    def inputs(self, example: Example) -> ModelInput:
        face_text = f"{example.term}. The picture show that {example.text('faces').lower()}"
        return {
            "scene": encode_caption_pair(self.scene.pieces, example),
            "faces": self.faces.pieces.pair(example.marked, face_text, segments=False),
        }

    def forward(self, batch: Batch) -> Tensor:
        scene = self.map_scene(self.scene.pooled(batch["scene"]))
        faces = self.map_faces(self.faces.pooled(batch["faces"]))
        gate = self.gate(scene * faces).sigmoid()
        return self.head(gate * scene + (1 - gate) * faces)
