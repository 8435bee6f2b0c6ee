"""CapTrBERT (Khan and Fu, 2021): the image enters as its caption, in the pair's second sentence."""

from trials.blocks.pieces import Pieces
from trials.modeling.examples import Example
from trials.modeling.model import ModelInput
from trials.models.bert import BertPair
from trials.plugins.registry import model


def encode_caption_pair(pieces: Pieces, example: Example) -> ModelInput:
    """Encode the marked post as the first sentence, and the aspect and the caption as the second."""
    return pieces.pair(example.marked, f"{example.term}.{example.text('caption')}", segments=False)


@model("capbert")
class CapBert(BertPair):
    """BERT-pair with the image's caption appended to the aspect."""

    def inputs(self, example: Example) -> ModelInput:
        return {"text": encode_caption_pair(self.encoder.pieces, example)}
