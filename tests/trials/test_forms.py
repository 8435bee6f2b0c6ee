"""Datasets as people have them: other names, other forms, and files from several places."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mabsa
from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from orchestrator.planning.partition import assign_splits
from tests.support import DATA, real_data
from trials.data.dataset import read_posts
from trials.data.imported import read_by_image
from trials.data.options import ReadOptions, parse_column_pairs, parse_label_pairs
from trials.data.post import POLARITIES, Aspect, Post
from trials.errors import InputError

TEXT = "The tea was hot , the cake dry"
ROWS = [{"text": TEXT, "aspect": "tea", "polarity": "positive"}, {"text": TEXT, "aspect": "cake", "polarity": "neg"}]
POSTS = [Post(tuple(TEXT.split()), "", (Aspect(1, 2, "positive"), Aspect(6, 7, "negative")))]
THREE_LINES = "The $T$ was hot , the cake dry\ntea\n{}\nThe tea was hot , the $T$ dry\ncake\n{}\n"
XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<sentences><sentence id="1"><text>{TEXT}</text>
<aspectTerms><aspectTerm term="tea" polarity="positive" from="4" to="7"/>
<aspectTerm term="cake" polarity="negative" from="22" to="26"/></aspectTerms></sentence></sentences>"""
OPINIONS = XML.replace("aspectTerm term", "Opinion target").replace(
    "</aspectTerms>",
    '<Opinion target="tea" polarity="positive" from="4" to="7"/>'
    '<Opinion target="NULL" polarity="neutral"/></aspectTerms>',
)


def write_and_read(path, text=None, columns="", labels=""):
    if text is not None:
        path.write_text(text)
    return read_posts(path, ReadOptions(columns=parse_column_pairs(columns), labels=parse_label_pairs(labels)))


def test_every_form_gives_the_same_posts(tmp_path):
    frame = pd.DataFrame(ROWS)
    frame.to_excel(tmp_path / "a.xlsx", startrow=2, sheet_name="posts")
    frame.to_parquet(tmp_path / "a.parquet")
    assert write_and_read(tmp_path / "a.xlsx") == write_and_read(tmp_path / "a.parquet") == POSTS
    assert (
        write_and_read(tmp_path / "a.csv", frame.to_csv(index=False))
        == write_and_read(tmp_path / "a.xml", XML)
        == POSTS
    )
    assert write_and_read(tmp_path / "a.xml.seg", THREE_LINES.format("Positive", "Negative")) == POSTS
    assert write_and_read(tmp_path / "a.txt", THREE_LINES.format(1, -1)) == POSTS
    assert write_and_read(tmp_path / "b.xml", OPINIONS, labels="implicit=drop") == POSTS


def test_other_names_are_mapped_and_dropped_aspects_counted(tmp_path):
    rows = [
        f'"{TEXT}",x,{aspect},{label}' for aspect, label in (("tea", "Very good"), ("cake", "1.0"), ("hot", "mixed"))
    ]
    text = "\n".join(["Sentence,text,target,label", *rows])
    with pytest.raises(InputError, match=r"lacks 'aspect' and 'polarity'; it has Sentence, text, .*--columns"):
        write_and_read(tmp_path / "a.csv", text)
    columns = "text=sentence,aspect=target,polarity=label"
    with pytest.raises(InputError, match=r'line 2: .*--labels "Very good=positive"'):
        write_and_read(tmp_path / "a.csv", columns=columns)
    files = parse_dataset_files(path=tmp_path / "a.csv", columns=columns, labels="very good=pos,1=negative,mixed=drop")
    dataset = open_dataset("a", files)
    assert dataset.corpus.list_posts() == POSTS and dataset.audit.check().splits["a"].dropped_aspects == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.dat", "some notes\nof mine\n", "line 1: this is none of the formats.*semeval"),
        ("a.csv", "sentence,target\na,b\n", "lacks 'text'.*it has sentence, target.*--columns"),
        ("a.xml", XML.replace("</text>", ""), "line 4: not XML"),
        ("a.xml", XML.replace("negative", "conflict"), 'line 4: .*--labels "conflict='),
        ("a.xml", XML.replace("<sentences>", '<!DOCTYPE a [<!ENTITY b "c">]><sentences>'), "declares an entity"),
        ("a.txt", THREE_LINES.format(1, 0), "line 3: the polarity '1' is ambiguous"),
        ("a.csv", "text,aspect,polarity,ordinal\ntea or tea,tea,pos,2", "line 2: 'tea' has 2 mentions"),
        ("a.csv", "text,aspect,polarity,ordinal\nteapot tea tea,tea,pos,1", "line 2: .* ordinal is ambiguous"),
        ("a.xlsx", "text", "cannot be read as a spreadsheet"),
        ("a.parquet", "text", "cannot be read as Parquet"),
    ],
)
def test_a_fault_says_what_would_be_read(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path / name, text)


def test_an_ordinal_picks_among_repeats(tmp_path):
    (post,) = write_and_read(
        tmp_path / "a.csv", "text,aspect,polarity,ordinal\ntea or tea,tea,neg,1\ntea or tea,tea,pos,0"
    )
    assert post.aspects == (Aspect(0, 1, "positive"), Aspect(2, 3, "negative"))


def test_categories_serve_masc_and_no_extractor(runner, tmp_path):
    rows = "".join(f"{n}\t{POLARITIES[n % 3]}\t{n}.jpg\ttaken on day {n} .\tred apple\n" for n in range(30))
    (post, *_) = write_and_read(tmp_path / "masad.tsv", f"index\t#1 Label\t#2 ImageID\t#3 String\t#3 String\n{rows}")
    assert post.mark_aspect(post.aspects[0]) == "taken on day 0 . ( $T$ )"
    assert post.get_term(post.aspects[0]) == "red apple"
    mabsa.split(tmp_path / "masad.tsv", to=tmp_path / "data")
    assert post in open_dataset("a", parse_dataset_files(path=tmp_path / "data")).corpus.list_posts()
    bert, span = runner.plan("model=[bert,span]", data=tmp_path / "data").tables[0].list_rows()
    assert bert.cells and "categories" in span.not_run


@pytest.mark.parametrize(
    "text",
    [
        '{"1.jpg": "a cat: asleep", "2.jpg": "a dog"}',
        'image,caption\n1.jpg,"a cat: asleep"\n2,a dog\n',
        '{"image": "1.jpg", "caption": "a cat: asleep"}\n{"image": 2, "caption": "a dog"}\n',
        "1.jpg :a cat: asleep\n2.jpg :a dog\n",
    ],
)
def test_captions_come_in_four_forms(tmp_path, text):
    (tmp_path / "captions").write_text(text)
    assert read_by_image(tmp_path / "captions", ["1.jpg", "2.jpg"], str) == {"1.jpg": "a cat: asleep", "2.jpg": "a dog"}


def test_a_test_file_from_another_corpus_keeps_its_own_images(small, tmp_path):
    name = read_posts(small / "train.csv")[0].image
    (tmp_path / "images").mkdir()
    shutil.copy(small / "images" / read_posts(small / "dev.csv")[0].image, tmp_path / "images" / name)
    (tmp_path / "other.jsonl").write_text(json.dumps(ROWS[0] | {"image": name}))
    corpus = open_dataset("a", parse_dataset_files(path=small, test=tmp_path / "other.jsonl")).corpus
    train_image, test_image = (corpus.sources["image"][corpus.splits[split][0].image] for split in ("train", "test"))
    assert len(corpus.splits["test"]) == 1 and train_image != test_image


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 90)), min_size=1, max_size=40), st.integers(0, 9))
def test_a_split_never_parts_a_text_or_an_image(pairs, seed):
    posts = [Post((str(text),), str(image), (Aspect(0, 1, POLARITIES[text % 3]),)) for text, image in pairs]
    splits = assign_splits(posts, {}, {"train": 0.6, "dev": 0.2, "test": 0.2}, seed)
    for side in (0, 1):
        assert len({(pair[side], split) for pair, split in zip(pairs, splits)}) == len({pair[side] for pair in pairs})


def test_a_split_is_seeded_and_stratified():
    posts = [Post((str(n),), "", (Aspect(0, 1, POLARITIES[min(n % 10, 2)]),)) for n in range(500)]
    first, repeated, other = (assign_splits(posts, {}, {"train": 0.8, "dev": 0.2}, seed) for seed in (1, 1, 2))
    dev = Counter(post.aspects[0].polarity for post, split in zip(posts, first) if split == "dev")
    assert first == repeated != other
    assert [dev[polarity] for polarity in POLARITIES] == pytest.approx([10, 10, 80], abs=2)


@real_data
@pytest.mark.parametrize(
    "file", ["other/restaurant14/Restaurants_Train.xml.seg", "other/semeval14.xml", "mvsa/dev.json"]
)
def test_a_split_holds_the_very_posts_of_its_file(tmp_path, file):
    mabsa.split(DATA / file, to=tmp_path, labels="conflict=drop")
    dataset = open_dataset("a", parse_dataset_files(path=tmp_path))
    assert Counter(dataset.corpus.list_posts()) == Counter(write_and_read(DATA / file, labels="conflict=drop"))
    assert not dataset.audit.shared_posts
