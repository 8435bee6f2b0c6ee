"""A pretrained text encoder."""

from typing import Any

from torch import Tensor, nn
from transformers import AutoModel

from trials.blocks.fusion import Pooler
from trials.blocks.pieces import Pieces
from trials.modeling.model import Batch
from trials.modeling.setup import Setup
from trials.networks.dropout import Dropout
from trials.networks.transformer import TransformerLayer, encode

UNPADDED_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
"""`TransformerLayer` computes the layers of these families. Any other encoder uses transformers' `forward`."""


class TextEncoder(nn.Module):
    """A pretrained transformers encoder and its tokenizer.

    Encode each example with `pieces.pair` or `pieces.words`, and pass the batched result to the encoder.

    Args:
        setup: The model's `Setup`, which loads the network and the tokenizer.
        name: A Hugging Face Hub repository (`OWNER/NAME` or `OWNER/NAME@COMMIT`), or a directory's absolute path.
        max_pieces: The maximum number of pieces in an input, special tokens included. It is capped at the
            network's `max_position_embeddings` minus 2.
        network: An already loaded encoder, whose weights are shared and not copied. If it is given, only the
            tokenizer is loaded from `name`.

    Attributes:
        width: The hidden size, D.
        pieces: The tokenizer, which builds the encoder's input for one example.
    """

    def __init__(self, setup: Setup, name: str, max_pieces: int, network: Any = None) -> None:
        super().__init__()
        network = network or setup.load_network(AutoModel, name)
        config = network.config
        self.width: int = config.hidden_size
        self.has_segments = getattr(config, "type_vocab_size", 0) > 1
        self.pieces = Pieces(setup.load_tokenizer(name), min(max_pieces, config.max_position_embeddings - 2))
        self.pooler = getattr(network, "pooler", None) or Pooler(self.width)
        self.table = network.get_input_embeddings()
        self.network = None if config.model_type in UNPADDED_MODEL_TYPES else network
        if self.network is None:
            self.embeddings = network.embeddings
            self.embeddings.dropout = Dropout(config.hidden_dropout_prob)
            self.layers = nn.ModuleList(TransformerLayer.from_bert(layer, config) for layer in network.encoder.layer)

    def forward(self, text: Batch, inserts: Tensor | None = None, first_only: bool = False) -> Tensor:
        """Compute a hidden state for each piece.

        Args:
            text: A batch of results of `pieces.pair` or `pieces.words`, with B×L `ids` and `mask`. Its `segments`
                are used if it has them and the network has more than one token type.
            inserts: B×K×D vectors that replace the word embeddings at the B×K positions in `text["slots"]`, which
                the caller adds to `text`.
            first_only: Whether only the first position is needed. BERT, RoBERTa and XLM-RoBERTa then skip the other
                positions in the last layer, which saves most of its cost. Other networks ignore it.

        Returns:
            The last layer's B×L×D states, or B×1×D states if `first_only` takes effect.
        """
        embedded = self.table(text["ids"])
        if inserts is not None:
            embedded = embedded.scatter(1, text["slots"][..., None].expand_as(inserts), inserts.to(embedded.dtype))
        segments = {"token_type_ids": text["segments"]} if "segments" in text and self.has_segments else {}
        if self.network is not None:
            return self.network(inputs_embeds=embedded, attention_mask=text["mask"], **segments).last_hidden_state
        return encode(self.layers, self.embeddings(inputs_embeds=embedded, **segments), text["mask"], first_only)

    def pooled(self, text: Batch) -> Tensor:
        """Compute one vector for each text.

        Args:
            text: A batch of encoded texts, as for `forward`.

        Returns:
            The first position's state after the pooler, B×D. A network without a pooler gets a randomly initialised
            linear layer and tanh.
        """
        return self.pooler(self(text, first_only=True))
