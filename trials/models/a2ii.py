"""A²II (Feng et al., 2024): the aspect queries the image, and the result selects Flan-T5's instruction."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AutoModelForSeq2SeqLM

from trials.blocks.instructions import INSTRUCTIONS, LabelGenerator, QFormer
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("a2ii")
class A2ii(Classifier):
    """A Q-Former, an instruction selector and Flan-T5."""

    def __init__(
        self,
        setup: Setup,
        t5: str,
        qformer: str,
        max_pieces: int,
        queries: int,
        tune_words: bool,
        query: str,
        fusion: str,
        selector: str,
        instruction: bool,
    ) -> None:
        super().__init__(setup)
        network = setup.load_network(AutoModelForSeq2SeqLM, t5)
        for table in (network.shared, network.encoder.embed_tokens, network.decoder.embed_tokens, network.lm_head):
            table.requires_grad_(tune_words)
        self.answerer = LabelGenerator(network, setup.load_tokenizer(t5), max_pieces)
        self.qformer = QFormer(setup, qformer, queries, pretrained=fusion == "pretrained")
        self.query = query
        self.project = nn.Linear(self.qformer.width, network.config.d_model)
        self.selector = nn.Linear(self.qformer.width, 2, bias=False).requires_grad_(selector == "learned")
        self.names = list(INSTRUCTIONS)[: 1 if selector == "none" else 2] if instruction else ["none"]
        self.weighted = selector == "learned" and len(self.names) == 2

    def inputs(self, example: Example) -> ModelInput:
        return {
            "query": self.qformer.pieces.pair(example.term if self.query == "aspect" else example.post.text),
            "patches": example.stored("patches"),
            "prompts": {name: self.answerer.build_prompt(INSTRUCTIONS.get(name, ""), example) for name in self.names},
        }

    def fuse(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the vectors for the language model, and each instruction's probability."""
        fused = self.qformer(batch["query"], batch["patches"])
        return self.project(fused), self.selector(fused[:, 0])[:, : len(self.names)].float().softmax(-1)

    def loss(self, batch: Batch) -> Tensor:
        visual, weights = self.fuse(batch)
        if not self.weighted:
            prompt = self._select_prompt(batch, weights.argmax(1))
            losses = self.answerer.compute_losses(visual, prompt, batch["label"])
        else:
            all_prompts = {key: values.flatten(0, 1) for key, values in self._stack_prompts(batch).items()}
            all_losses = self.answerer.compute_losses(visual.repeat(2, 1, 1), all_prompts, batch["label"].repeat(2))
            losses = (weights * all_losses.view(2, -1).T).sum(1)
        return self.apply_class_weights(losses, batch["label"]).mean()

    def predict(self, batch: Batch) -> list[list[Guess]]:
        visual, weights = self.fuse(batch)
        selected = weights.argmax(1)
        guesses = self.build_guesses(batch, self.answerer(visual, self._select_prompt(batch, selected)))
        return [[guess.add_notes(instruction=self.names[index])] for (guess,), index in zip(guesses, selected.tolist())]

    def _select_prompt(self, batch: Batch, selected: Tensor) -> Batch:
        """Return each example's prompt for the instruction whose index is in `selected`."""
        example_indices = torch.arange(len(selected), device=selected.device)
        return {key: values[selected, example_indices] for key, values in self._stack_prompts(batch).items()}

    def _stack_prompts(self, batch: Batch) -> Batch:
        """Stack the prompts as instructions×B×L."""
        prompts = [batch["prompts"][name] for name in self.names]
        length = max(prompt["ids"].shape[1] for prompt in prompts)
        return {
            key: torch.stack([pad(prompt[key], (0, length - prompt[key].shape[1])) for prompt in prompts])
            for key in ("ids", "mask")
        }
