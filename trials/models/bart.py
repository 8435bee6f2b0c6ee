"""BARTABSA (Yan et al., 2021): the pointer decoder on text alone."""

from transformers import AutoModel

from trials.blocks.pointer import PointerModel
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("bart")
class Bart(PointerModel):
    """A text-only pointer model with `layers` layers in both the encoder and the decoder."""

    slope = 1.0

    def __init__(self, setup: Setup, bart: str, layers: int, tune_words: bool, beams: int) -> None:
        network = setup.load_network(AutoModel, bart, encoder_layers=layers, decoder_layers=layers)
        super().__init__(setup, network, bart, beams, tune_words, dropout=0.0)
