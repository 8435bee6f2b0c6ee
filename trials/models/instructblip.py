"""InstructBLIP (Dai et al., 2023), zero-shot, under A²II's image-using instruction."""

from torch import Tensor
from transformers import AutoModelForImageTextToText

from trials.blocks.instructions import INSTRUCTIONS, OPTIONS, LabelGenerator, QFormer
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("instructblip")
class InstructBlip(Classifier):
    """The pretrained Q-Former, projection and language model of InstructBLIP, as a classifier."""

    def __init__(self, setup: Setup, instructblip: str, max_pieces: int) -> None:
        super().__init__(setup)
        network = setup.load_network(AutoModelForImageTextToText, instructblip)
        self.qformer = QFormer(setup, instructblip, network.config.num_query_tokens, pretrained=True)
        self.project = network.language_projection
        self.answerer = LabelGenerator(network.language_model, setup.load_tokenizer(instructblip), max_pieces)

    def inputs(self, example: Example) -> ModelInput:
        query_text = f"{INSTRUCTIONS['related']} Sentence: {example.post.text} aspect: {example.term} {OPTIONS}"
        return {
            "query": self.qformer.pieces.pair(query_text),
            "patches": example.stored("patches"),
            "prompt": self.answerer.build_prompt(INSTRUCTIONS["related"], example),
        }

    def forward(self, batch: Batch) -> Tensor:
        return self.answerer(self.project(self.qformer(batch["query"], batch["patches"])), batch["prompt"])
