"""VLP-MABSA's pre-trained checkpoint, read strictly and without running any of its code."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from trials.errors import InputError
from trials.networks.pretrained import read_tensors

BART_ROWS = 50265
SPARE_ROWS = 5
FIRST_TOKENS = "cls mlm mrm text /text img_feat img /img senti ANP AOG"
LAST_TOKENS = (
    "AESC POS NEU NEG AOE SEP AE SC",
    "POS NEU NEG AOE SEP AESC AE SC",
    "POS NEU NEG AOE SEP AESC SC",
    "POS NEU NEG PER LOC ORG OTHER MNER AE OE AOE SEP AESC SC",
)
"""The tokens that follow BART's in the table changed their order between releases. The newest order is first."""
MAPPING = "span_decoder.mapping"
BUFFERS = (MAPPING, "span_decoder.causal_masks")
TABLE = "encoder.embed_tokens.weight"
PROJECTION = "encoder.embed_images.linear."
MLP = "span_decoder.encoder_mlp."


class VlpCheckpoint:
    """A loader for VLP-MABSA's `pytorch_model.bin`.

    Each tensor of a module is removed as it is loaded, so that `load_heads`, called last, can reject unused ones.
    """

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        state = read_tensors(path)
        if TABLE not in state:
            raise InputError(f"{path} is not VLP-MABSA's pytorch_model.bin: it has no {TABLE}")
        self.table = state[TABLE]
        self.rows = self._detect_token_rows(state[MAPPING].tolist() if MAPPING in state else [])
        names = (name for name in state if name.startswith(("encoder.", "span_decoder.")) and name not in BUFFERS)
        self.unloaded_tensors = {name: state[name] for name in names if not name.endswith("embed_tokens.weight")}

    def _detect_token_rows(self, mapping: list[int]) -> dict[str, int]:
        """Map each special token to its row in the embedding table.

        The pointer decoder's `mapping` ends with the row of SEP. That and the table's size identify the release.
        """

        def match_release(rows: dict[str, int]) -> tuple[bool, bool]:
            return mapping[-1:] == [rows["SEP"]], len(self.table) == BART_ROWS + len(rows) + SPARE_ROWS

        orders = (f"{FIRST_TOKENS} {last_tokens}".split() for last_tokens in LAST_TOKENS)
        rows = max(({name: row for row, name in enumerate(order, BART_ROWS)} for order in orders), key=match_release)
        if not any(match_release(rows)) or len(self.table) < BART_ROWS + len(rows):
            raise InputError(f"{self.path}: {TABLE} has {len(self.table)} rows, which fits no release of VLP-MABSA")
        return rows

    def load_bart(self, network: Any) -> None:
        """Load the word embeddings, the encoder and the decoder into `network`."""
        self._copy_tensor(TABLE, self.table[:BART_ROWS], network.encoder.embed_tokens.weight)
        self._load_module("encoder.", network.encoder)
        self._load_module("span_decoder.decoder.", network.decoder)

    def load_tokens(self, embeddings: Tensor, *names: str) -> None:
        """Load the tokens `names` into `embeddings`. One that the release lacks keeps its initial value."""
        for embedding, name in zip(embeddings, names, strict=True):
            if name in self.rows:
                self._copy_tensor(TABLE, self.table[self.rows[name]], embedding)

    def load_heads(self, mlp: nn.Module, projection: nn.Module | None) -> None:
        """Load `mlp` and, if given, the region `projection`. Raise `InputError` if any other tensor is unused."""
        self._load_module(MLP, mlp)
        if projection is not None:
            self._load_module(PROJECTION, projection)
        unused_names = [name for name in self.unloaded_tensors if not name.startswith(PROJECTION)]
        if unused_names:
            raise InputError(f"{self.path} holds {unused_names[0]}, which this model has no place for")

    def _load_module(self, prefix: str, module: nn.Module) -> None:
        for name, parameter in module.named_parameters():
            if name != "embed_tokens.weight":
                if prefix + name not in self.unloaded_tensors:
                    raise InputError(f"{self.path} lacks {prefix}{name}")
                self._copy_tensor(prefix + name, self.unloaded_tensors.pop(prefix + name), parameter)

    def _copy_tensor(self, name: str, source: Tensor, target: Tensor) -> None:
        if source.shape != target.shape:
            raise InputError(f"{self.path}: {name} has shape {list(source.shape)} instead of {list(target.shape)}")
        target.data.copy_(source)
