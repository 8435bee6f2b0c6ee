"""Words never depend on labels, and an aspect that they cannot hold counts as missed."""

import csv
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import create_prediction
from trials.cells.scoring import score
from trials.data.dataset import read_posts
from trials.data.options import ReadOptions
from trials.data.post import POLARITIES
from trials.data.words import create_post, find_url_words, split_words, to_character_span
from trials.modeling.examples import Posts
from trials.training.evaluation import get_gold_spans

TEXTS = st.text("abAB7é\u0301面条ก#'. ", min_size=1, max_size=14).filter(str.strip)


def list_words(text):
    return [text[start:end] for start, end in split_words(text)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("What a night #GoOtters", "What a night # Go Otters"),
        ("#NBAFinals2016Live and McDonald", "# NBA Finals2016 Live and McDonald"),
        ("这家店的iPhone太贵", "这 家 店 的 iPhone 太 贵"),
        ("Obama's dog isn't here", "Obama ' s dog isn't here"),
    ],
)
def test_the_rules(text, words):
    assert list_words(text) == words.split()


@st.composite
def draw_labelled_text(draw):
    """Draw a text, and spans of it that need not follow its words."""
    text = unicodedata.normalize("NFC", draw(TEXTS).replace("\u0301", "")).strip() or "a"
    non_space_indices = [n for n, character in enumerate(text) if character != " "]
    ends = st.lists(st.sampled_from(non_space_indices), min_size=2, max_size=2).map(sorted)
    return text, [(first, last + 1, draw(st.sampled_from(POLARITIES))) for first, last in (draw(ends), draw(ends))]


def write_forms(directory, text, start, end, polarity):
    """Write one aspect in each format. A second record shows that the files with `$T$` are raw text."""
    term = text[start:end]
    marked = f"{text[:start]}$T${text[end:]}"
    row = {"text": text, "image": "a.jpg", "aspect": term, "polarity": polarity, "start": start, "end": end}
    for name, delimiter in (("own.csv", ","), ("own.tsv", "\t")):
        with (directory / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([row, row.values()])
    words = text.split()
    word = len(text[: start + 1].split()) - 1
    code = POLARITIES.index(polarity)
    tags = "".join(f"{token}\t{f'B-{polarity}' if n == word else 'O'}\n" for n, token in enumerate(words))
    spans = {"words": words, "image_id": "a.jpg", "aspects": [{"from": word, "to": word + 1, "polarity": polarity}]}
    texts = {
        "own.jsonl": json.dumps(row),
        "four.txt": f"{marked}\n{term}\n{code - 1}\na.jpg\n$T$!\nraw\n0\nb.jpg\n",
        "marked.tsv": f"#1 Label\t#2 ImageID\t#3 String\t#3 String\n{code}\ta.jpg\t{marked}\t{term}\n1\tb\t$T$!\ta",
        "spans.json": json.dumps([spans]),
        "bio.txt": f"IMGID:a.jpg\n{tags}",
    }
    for name, content in texts.items():
        (directory / name).write_text(content, encoding="utf-8")


@given(draw_labelled_text(), st.sampled_from(["mate", "jmasa"]))
def test_changing_or_removing_labels_changes_nothing_that_an_extractor_is_given(tmp_path_factory, labelled_text, task):
    def read_model_input(path):
        return (
            Posts(read_posts(path, ReadOptions(labelled=path.stem != "bare"))[:1], {}, None, None)
            .remove_labels(task)
            .posts
        )

    text, aspects = labelled_text
    directory = tmp_path_factory.mktemp("forms")
    inputs = []
    for aspect in aspects:
        write_forms(directory, text, *aspect)
        inputs.append({path.name: read_model_input(path) for path in directory.iterdir()})
    assert inputs[0] == inputs[1]
    (directory / "bare.jsonl").write_text(json.dumps({"text": text, "image": "a.jpg"}))
    (directory / "bare.json").write_text(json.dumps([{"words": text.split(), "image_id": "a.jpg", "aspects": []}]))
    for name, posts in inputs[0].items():
        assert posts == read_model_input(
            directory / ("bare.json" if name in ("spans.json", "bio.txt") else "bare.jsonl")
        )


@given(draw_labelled_text(), st.sampled_from(["NFC", "NFD"]))
def test_masc_gets_its_exact_aspect_and_predict_its_characters(labelled_text, form):
    composed, ((first, last, polarity), _) = labelled_text
    text = unicodedata.normalize(form, composed)
    span = tuple(len(unicodedata.normalize(form, composed[:offset])) for offset in (first, last))
    post = create_post(text, split_words(text), "", (span, polarity), 1)
    split_post = post.split_at_aspects()
    assert split_post.get_term(*split_post.aspects).replace(" ", "") == composed[first:last].replace(" ", "")
    assert "".join(split_post.words) == "".join(post.words)
    assert to_character_span(text, split_words(text), *post.annotated[0][:2]) == span


def test_an_aspect_inside_a_word_counts_as_missed(tmp_path):
    (tmp_path / "test.csv").write_text("text,image,aspect,polarity\n#gootters,a,otters,pos\n#GoOtters,b,Otters,pos")
    best = [
        create_prediction(get_gold_spans(post, "mate"), [(len(post.words) - 1, len(post.words), None)])
        for post in read_posts(tmp_path / "test.csv")
    ]
    assert score("mate", best)["recall"] == 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Go @Otters https://t.co/abc123, again", "Go @ Otters , again"),
        ("(www.example.com/a?b=1) pic.twitter.com/x9 nice.", "( ) nice ."),
        ("面好http://example.com/a汤咸", "面 好 汤 咸"),
        ("awww. food/service at Amazon.com", "awww . food / service at Amazon . com"),
    ],
)
def test_the_words_of_a_url_are_found(text, expected):
    post = create_post(text, split_words(text), "", None, 1)
    url_words = find_url_words(post)
    assert [word for index, word in enumerate(post.words) if index not in url_words] == expected.split()
