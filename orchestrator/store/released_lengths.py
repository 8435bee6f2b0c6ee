"""Whether a dataset may hold a post that is longer than a network's input.

This decides ids only: a trial measures each post with the real tokenizer. A plan downloads none, so it estimates, a
little on the long side.
"""

import re
from functools import lru_cache

from trials.cells.cell import Cell
from trials.data.corpus import Corpus
from trials.features.catalog import IMPORTED

CLIP_LIMIT = 75
POINTER_LIMIT = 512
PLUGIN_LIMIT = 64

# Besides the post, an input holds this many pieces of markers, an instruction, or a text that an extractor generated.
MARKER_PIECES = 6
INSTRUCTION_PIECES = 56
GENERATED_TEXT_PIECES = 20

T5_PIECE_RATIO = 1.3
WHOLE_SYMBOL_NETWORKS = re.compile(r"\bbert[-_]|bertweet|t5")
"""The tokenizers of these networks give an emoji one piece. Others spell out its bytes."""


def may_exceed_clip_input(corpus: Corpus) -> bool:
    """Return whether a post of `corpus` may be longer than CLIP's text input."""
    return _estimate_max_length(corpus, whole_symbols=True) > CLIP_LIMIT


def may_exceed_model_input(cell: Cell, corpus: Corpus) -> bool:
    """Return whether a post of `corpus` may be longer than the input of the model of `cell`."""
    options = cell.options
    limit = options.get("max_pieces") or (POINTER_LIMIT if "bart" in options else None)
    if not isinstance(limit, int):
        if not cell.content.code.model_plugin:
            return False
        limit = PLUGIN_LIMIT
    if "t5" in options or "instructblip" in options:
        return T5_PIECE_RATIO * _estimate_max_length(corpus, whole_symbols=True) > limit - INSTRUCTION_PIECES
    capacity = limit - MARKER_PIECES
    whole_symbols = bool(WHOLE_SYMBOL_NETWORKS.search(str(options.get("encoder"))))
    texts = [feature for name, feature in cell.features.items() if name in ("caption", "faces")]
    if not texts:
        return _estimate_max_length(corpus, whole_symbols) > capacity
    kinds = [feature.reads[0] if feature.extractor == IMPORTED else None for feature in texts]
    return any(_estimate_max_pair_length(corpus, whole_symbols, kind, capacity // 2) > capacity for kind in kinds)


@lru_cache(maxsize=16)
def _estimate_max_length(corpus: Corpus, whole_symbols: bool) -> int:
    return max(_estimate_text_length(post.text, whole_symbols) for post in corpus.list_posts())


@lru_cache(maxsize=16)
def _estimate_max_pair_length(corpus: Corpus, whole_symbols: bool, kind: str | None, max_side_length: int) -> int:
    """Estimate the most pieces of a post together with its caption or face text.

    That text counts for at most `max_side_length` pieces, since the longer of the two is truncated.
    """

    def estimate_side_length(image: str) -> int:
        if not kind:
            return GENERATED_TEXT_PIECES
        return _estimate_text_length(corpus.sources.get(kind, {}).get(image, ""), whole_symbols)

    return max(
        _estimate_text_length(post.text, whole_symbols) + min(max_side_length, estimate_side_length(post.image))
        for post in corpus.list_posts()
    )


def _estimate_text_length(text: str, whole_symbols: bool) -> int:
    return sum(_estimate_word_length(word, whole_symbols) for word in text.split())


@lru_cache(maxsize=2**17)
def _estimate_word_length(word: str, whole_symbols: bool) -> int:
    if re.fullmatch(r"[A-Z]?[a-z]+", word):
        return 1 + len(word) // 6
    if re.fullmatch(r"[A-Za-z]+|[0-9]+", word):
        return 1 + len(word) // 3
    if whole_symbols and not re.search(r"\w", word):
        return len(word)
    return (3 * len(word.encode()) + 3) // 4
