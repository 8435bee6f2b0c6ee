"""The blocks of A²II and InstructBLIP: a Q-Former's vectors, prepended to an instruction to Flan-T5."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from transformers import InstructBlipQFormerConfig, InstructBlipQFormerModel
from transformers.activations import NewGELUActivation
from transformers.models.t5.modeling_t5 import T5LayerNorm

from trials.blocks.pieces import Pieces, build_sequence, truncate_pieces
from trials.data.post import POLARITIES
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup, mark_pretrained
from trials.networks import hub
from trials.networks.dropout import Dropout
from trials.networks.pretrained import load_config, load_tokenizer, read_part
from trials.networks.transformer import MASKED_SCORE

# These are model inputs, so they quote the paper verbatim.
INSTRUCTIONS = {
    "related": "Definition: Combining information from image and the following sentence to identify the sentiment "
    "of aspect in the sentence.",
    "unrelated": "Definition: Based solely on the information in the following sentence to identify the sentiment "
    "of aspect in the sentence.",
}
OPTIONS = "OPTIONS: -positive -neutral -negative output:"
QUERY_PIECES = 128


def with_fast_layers(network: Any) -> Any:
    """Replace the network's dropout by `Dropout`, and T5's activation and norm by single-kernel equivalents."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Dropout):
                setattr(module, name, Dropout(child.p).train(child.training))
            elif isinstance(child, NewGELUActivation):
                setattr(module, name, nn.GELU("tanh"))
            elif isinstance(child, T5LayerNorm):
                norm = nn.RMSNorm(len(child.weight), child.variance_epsilon)
                norm.weight = child.weight
                setattr(module, name, mark_pretrained(norm))
    return network


def _build_additive_mask(mask: Tensor, prefix_length: int) -> Tensor:
    """Build an additive attention mask.

    Given a boolean one, transformers synchronises with the GPU to check whether it is all true.
    """
    return pad(torch.where(mask == 0, MASKED_SCORE, 0.0), (prefix_length, 0))[:, None, None]


class QFormer(nn.Module):
    """InstructBLIP's Q-Former. If `name` is a BERT, it is randomly initialised with that size and vocabulary."""

    def __init__(self, setup: Setup, name: str, queries: int, pretrained: bool) -> None:
        super().__init__()
        directory = setup.get_network_directory(name, hub.QFORMER)
        config = load_config(directory)
        if config.model_type == "instructblip":
            qformer_config = config.qformer_config
            tokenizer_directory = directory / "qformer_tokenizer"
        else:
            size_keys = ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
            qformer_config = InstructBlipQFormerConfig(**{key: getattr(config, key) for key in size_keys})
            tokenizer_directory = directory
        qformer_config.encoder_hidden_size = setup.width("patches")
        self.network = InstructBlipQFormerModel(qformer_config)
        self.width = qformer_config.hidden_size
        self.queries = nn.Parameter(torch.randn(1, queries, self.width) * qformer_config.initializer_range)
        self.pieces = Pieces(load_tokenizer(tokenizer_directory), QUERY_PIECES)
        if pretrained and setup.pretrained:
            self.network.load_state_dict(read_part(directory, "qformer.", hub.QFORMER))
            self.queries.data.copy_(read_part(directory, "query_tokens", hub.QFORMER)[""][:, :queries])
            mark_pretrained(self)

    def forward(self, text: Batch, patches: Tensor) -> Tensor:
        """Return the B×queries×D states of the queries."""
        query_count = self.queries.shape[1]
        return self.network(
            input_ids=text["ids"],
            attention_mask=_build_additive_mask(text["mask"], query_count),
            query_embeds=self.queries.expand(len(patches), -1, -1),
            encoder_hidden_states=patches,
        ).last_hidden_state[:, :query_count]


class LabelGenerator(nn.Module):
    """A T5 that generates the polarity word from visual vectors and a prompt."""

    def __init__(self, network: Any, tokenizer: Any, max_pieces: int) -> None:
        super().__init__()
        self.network = with_fast_layers(network)
        self.tokenizer = tokenizer
        self.max_pieces = max_pieces
        self.answers = nn.Buffer(torch.tensor([self._encode_text(word)[0] for word in POLARITIES]))

    def build_prompt(self, instruction: str, example: Example) -> ModelInput:
        """Encode the prompt. Only the post is truncated to fit `max_pieces`, never the instruction or the aspect."""
        prefix_ids = self._encode_text(f"{instruction} Sentence:".strip())
        suffix_ids = [*self._encode_text(f"aspect: {example.term} {OPTIONS}"), self.tokenizer.eos_token_id]
        max_post_pieces = max(0, self.max_pieces - len(prefix_ids) - len(suffix_ids))
        post_ids = truncate_pieces(example.post.text, self._encode_text(example.post.text), max_post_pieces)
        return build_sequence(prefix_ids + post_ids + suffix_ids)

    def forward(self, visual: Tensor, prompt: Batch) -> Tensor:
        """Return the B×3 logits of the label words."""
        return self._compute_logits(visual, prompt, prompt["ids"][:, :0])[:, 0, self.answers]

    def compute_losses(self, visual: Tensor, prompt: Batch, label: Tensor) -> Tensor:
        """Compute each example's cross-entropy over its label word and the end token."""
        label_ids = self.answers[label][:, None]
        target = pad(label_ids, (0, 1), value=self.tokenizer.eos_token_id)
        logits = self._compute_logits(visual, prompt, label_ids)
        losses = cross_entropy(logits.flatten(0, 1), target.flatten(), reduction="none")
        return losses.view_as(target).mean(1)

    def _compute_logits(self, visual: Tensor, prompt: Batch, decoder_ids: Tensor) -> Tensor:
        embedded = self.network.get_input_embeddings()(prompt["ids"])
        return self.network(
            inputs_embeds=torch.cat([visual, embedded], 1),
            attention_mask=_build_additive_mask(prompt["mask"], visual.shape[1]),
            decoder_input_ids=pad(decoder_ids, (1, 0), value=self.tokenizer.pad_token_id),
            use_cache=False,
        ).logits.float()

    def _encode_text(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)
