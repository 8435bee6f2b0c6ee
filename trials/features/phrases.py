"""Noun phrases, which substitute for the aspects in the tasks that extract them."""

from collections.abc import Sequence


def extract_noun_phrases(words: Sequence[str]) -> list[str]:
    """Extract the noun phrases of `words` with TextBlob's chunker."""
    from textblob.en import parser  # takes a second to import

    phrases: list[list[str]] = []
    for word, _, chunk, *_ in parser.find_chunks(parser.find_tags(list(words))):
        if chunk == "B-NP" or (chunk == "I-NP" and not phrases):
            phrases.append([word])
        elif chunk == "I-NP":
            phrases[-1].append(word)
    return [" ".join(phrase) for phrase in phrases]
