"""PVLM (Yu and Zhang, 2022): the pooled image becomes a few pseudo-tokens of a cloze prompt."""

from torch import Tensor, nn

from trials.blocks.prompts import LEARNED_TEMPLATE, PromptModel, Template
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model

TEMPLATES = {
    1: Template('[CLS] IMG [SEP] for " A " , the sentence " S " has [MASK] emotion [SEP]', ("bad", "no", "good")),
    2: Template('[CLS] IMG [SEP] for " A " , the sentence " S " presents a [MASK] sentiment [SEP]'),
    3: LEARNED_TEMPLATE,
}


@model("pvlm")
class Pvlm(PromptModel):
    """A prompt model that projects the mean grid vector to `image_tokens` embeddings."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, template: int, image_tokens: int) -> None:
        super().__init__(setup, encoder, max_pieces, TEMPLATES[template], learned=3)
        self.image_tokens = image_tokens
        self.project = nn.Linear(setup.width("grid"), image_tokens * self.lm.encoder.width)

    def inputs(self, example: Example) -> ModelInput:
        return {
            "text": self.encode_prompt(example, self.image_tokens),
            "image": example.array("grid").mean(0, dtype="float32"),
        }

    def embed_image(self, batch: Batch) -> Tensor:
        return self.project(batch["image"]).unflatten(1, (self.image_tokens, -1))
