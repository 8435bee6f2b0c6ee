"""Features of words: fixed vectors and dependency heads."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from transformers import AutoModel

from trials.features.cache import Values
from trials.features.extractor import Extractor, Item
from trials.features.objects import read_object_names
from trials.networks import hub
from trials.networks.pretrained import load_network, load_tokenizer

GLOVE_DEVIATION = 0.5
OBJECT_COUNT = 4

Lookup = Callable[[str], np.ndarray]


class Vectors(Extractor):
    """A vector for each of a post's words, or for each name of its first objects. An unknown word gets zeros."""

    side = 8

    def __init__(self, device: torch.device, weights: str, width: int) -> None:
        archive = hub.fetch(weights) / hub.GLOVE_ARCHIVE
        self.lookup = _load_glove(archive, width) if archive.exists() else _load_input_embeddings(weights)

    def __call__(self, items: list[Item]) -> list[Values]:
        return [self._embed_objects(item) if item.after else self._embed_words(item) for item in items]

    def _embed_words(self, item: Item) -> Values:
        return {"vectors": np.array([self.lookup(word.lower()) for word in item.content["words"]], np.float16)}

    def _embed_objects(self, item: Item) -> Values:
        vectors = np.zeros((OBJECT_COUNT, len(self.lookup("the"))), np.float16)
        for index, name in enumerate(read_object_names(item.after)[:OBJECT_COUNT]):
            vectors[index] = np.mean([self.lookup(word) for word in name.split()], axis=0)
        return {"objects": vectors}


def _load_glove(archive: Path, width: int) -> Lookup:
    with ZipFile(archive) as files, files.open(f"{archive.stem}.{width}d.txt") as file:
        table = pd.read_csv(file, sep=" ", header=None, index_col=0, quoting=csv.QUOTE_NONE, na_filter=False)
    row_indices = {str(word): index for index, word in enumerate(table.index)}
    vectors = np.vstack([table.to_numpy(np.float16), np.zeros((1, width), np.float16)])
    return lambda word: vectors[row_indices.get("<number>" if re.fullmatch(r"\d+", word) else word, -1)]


def _load_input_embeddings(weights: str) -> Lookup:
    """Take the mean of a word's pieces in an encoder's input table, scaled to GloVe's spread."""
    tokenizer = load_tokenizer(hub.fetch(weights))
    table = load_network(AutoModel, weights).get_input_embeddings().weight.detach().numpy()
    table = (table - table.mean(0)) / table.std(0).mean() * GLOVE_DEVIATION
    return lambda word: table[tokenizer.encode(word, add_special_tokens=False) or [tokenizer.unk_token_id]].mean(0)


class Parse(Extractor):
    """Finds each word's head with a spaCy pipeline. Without one, a word's head is the word before it."""

    def __init__(self, device: torch.device, parser: str | None) -> None:
        self.pipeline = None
        if parser:
            import spacy

            self.pipeline = spacy.load(parser, exclude=["ner", "lemmatizer"])

    def __call__(self, items: list[Item]) -> list[Values]:
        texts = [list(item.content["words"]) for item in items]
        if self.pipeline is None:
            return [{"heads": (np.arange(len(words)) - 1).clip(0)} for words in texts]
        from spacy.tokens import Doc

        parsed = self.pipeline.pipe(Doc(self.pipeline.vocab, words=words) for words in texts)
        return [{"heads": np.array([token.head.i for token in document])} for document in parsed]
