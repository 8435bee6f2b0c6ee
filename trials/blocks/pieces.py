"""Tokenisation into word pieces, with the alignment between pieces and words."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from trials.modeling.model import ModelInput
from trials.modeling.windows import report_fit


class Pieces:
    """A tokenizer with a length limit, which reports truncation so that long posts are split into windows.

    Args:
        tokenizer: A transformers tokenizer.
        limit: The maximum number of pieces in a sequence, special tokens included.
    """

    def __init__(self, tokenizer: Any, limit: int) -> None:
        self.tokenizer = tokenizer
        self.limit = limit
        self.of_word = cache(self._encode_word)

    def _encode_word(self, word: str) -> list[int]:
        return self.tokenizer.encode(" " + word, add_special_tokens=False) or [self.tokenizer.unk_token_id]

    def words(self, words: Sequence[str]) -> ModelInput:
        """Encode `[CLS] words [SEP]`, truncated to `limit` pieces.

        Args:
            words: The words of one text.

        Returns:
            A dictionary of arrays. `ids`, `mask` and `word` have one entry for each piece: its token id, true, and
            the index of its word (-1 for a special token). `first`, `last` and `word_mask` have one entry for each
            word that fits at least in part: the indices of its first and last encoded pieces, and true.
        """
        ids = [self.tokenizer.cls_token_id]
        first = []
        last = []
        word_indices = [-1]
        complete_word_count = 0
        for index, word in enumerate(words):
            pieces = self.of_word(word)[: max(0, self.limit - 1 - len(ids))]
            if not pieces:
                break
            first.append(len(ids))
            ids += pieces
            last.append(len(ids) - 1)
            word_indices += [index] * len(pieces)
            if pieces == self.of_word(word):
                complete_word_count += 1
        report_fit(" ".join(words), complete_word_count / len(words) if words else 1)
        return build_sequence([*ids, self.tokenizer.sep_token_id]) | {
            "word": np.array([*word_indices, -1]),
            "first": np.array(first),
            "last": np.array(last),
            "word_mask": np.ones(len(first), bool),
        }

    def pair(self, first: str, second: str | None = None, segments: bool = True) -> ModelInput:
        """Encode one text or two. If they exceed `limit` pieces, the longer one is truncated first.

        Args:
            first: The first text.
            second: The second text, if there is one.
            segments: Whether to include the token type ids.

        Returns:
            A dictionary of arrays with one entry for each piece: `ids`, an all-true `mask` and, if `segments` is
            true and the tokenizer returns token type ids, `segments`.
        """
        encoded = self.tokenizer(first, second, truncation=True, max_length=self.limit)
        texts = [first, second] if second else [first]
        for text, fraction in zip(texts, self._compute_fit_fractions(texts, len(encoded["input_ids"]))):
            report_fit(text, fraction)
        model_input = build_sequence(encoded["input_ids"])
        if segments and "token_type_ids" in encoded:
            model_input["segments"] = np.array(encoded["token_type_ids"])
        return model_input

    def _compute_fit_fractions(self, texts: list[str], piece_count: int) -> list[float]:
        """Compute a lower bound on the fraction of each text that remains after truncation."""
        if piece_count < self.limit:
            return [1.0] * len(texts)
        capacity = self.limit - self.tokenizer.num_special_tokens_to_add(pair=len(texts) == 2)
        lengths = [max(1, len(self.tokenizer.tokenize(text))) for text in texts]
        limits = (max(capacity // len(texts), capacity - sum(lengths) + length) for length in lengths)
        return [min(1, limit / length) for limit, length in zip(limits, lengths)]


def truncate_pieces(text: str, ids: list[int], max_pieces: int) -> list[int]:
    """Truncate `ids` to `max_pieces`, and report the fraction of `text` that fits."""
    report_fit(text, min(1, max_pieces / len(ids)) if ids else 1)
    return ids[:max_pieces]


def build_sequence(ids: Sequence[int]) -> ModelInput:
    """Build an encoder input from token `ids`, with an all-true mask."""
    return {"ids": np.array(ids), "mask": np.ones(len(ids), bool)}
