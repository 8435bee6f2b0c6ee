"""Files as people save them give the same posts, or an error that names the line and the cause."""

import csv
import json
import pickle
import re
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forms import write_forms
from tests.support import DATA, real_data
from trials.data.dataset import read_posts, split_files
from trials.data.imported import read_regions
from trials.data.post import POLARITIES, Aspect, Post, compute_fingerprint, count_classes
from trials.data.relations import read_matching, read_relations
from trials.data.text import MAX_BYTES
from trials.data.words import split_words
from trials.errors import InputError

HEADER = "text,image,aspect,polarity\n"
CLEAN = HEADER + '"Café Roma: great coffee, slow staff",a.jpg,coffee,positive\n'
CLEAN += '"Café Roma: great coffee, slow staff",a.jpg,staff,negative\nJust a sunset,b.jpg,,\n'
WORDS = ("Café", "Roma", ":", "great", "coffee", ",", "slow", "staff")
POSTS = [
    Post(WORDS, "a.jpg", (Aspect(4, 5, "positive"), Aspect(7, 8, "negative"))),
    Post(("Just", "a", "sunset"), "b.jpg"),
]


def write_and_read(directory, text, name="train.csv"):
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_posts(directory / name)


def join_with_delimiter(delimiter):
    return "".join(delimiter.join(row) + "\n" for row in csv.reader(CLEAN.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"```csv\n{CLEAN}```\n",
        join_with_delimiter("\t"),
        join_with_delimiter(";"),
        CLEAN.replace(HEADER, " Text , IMAGE,Aspect,Polarity\n"),
        "My tweets, exported in May\n\n" + CLEAN,
        "," + "".join(f"{n},{line}\n" if n else f"{line}\n" for n, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("positive", "POS").replace("negative", " Negative"),
        CLEAN.replace("positive", "1").replace("negative", "-1"),
        CLEAN.replace("positive", "2.0").replace("negative", "0.0"),
        CLEAN.replace("é", "e\u0301"),
    ],
)
def test_ways_of_saving_change_nothing(tmp_path, text):
    assert write_and_read(tmp_path, text) == POSTS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a cat,a.jpg,dog,positive", "line 2: the aspect 'dog' does not occur"),
        ("cat meets cat,a.jpg,cat,positive", "line 2: 'cat' occurs at characters 0 and 10"),
        ("a cat,a.jpg,cat,1\na dog,b.jpg,dog,0", "line 2: the polarity '1' is ambiguous"),
        ("a cat,a.jpg,cat,-1\na dog,b.jpg,dog,2", "line 3: the polarity '2' is outside"),
        ("a cat,a.jpg,cat,happy", "line 2: the polarity 'happy' is none of"),
        ("a cat,a.jpg,cat,pos\na cat,a.jpg,cat,neg", "line 3: 'cat' is negative here but positive on line 2"),
        ("a cat, asleep,a.jpg,cat,positive", "line 2: 5 fields under a header of 4"),
        ('a cat,a.jpg,cat,pos\n"a dog,b.jpg,dog,pos', "line 3: unexpected end of data"),
        ("a cat,a.jpg,cat,pos\nTotal", "line 3: the row has neither an image nor an aspect"),
        (",a.jpg,,", "line 2: the text is empty"),
        ("word " * 1001 + ",a.jpg,,", "line 2: the post is longer than"),
        ("", "holds no posts"),
    ],
)
def test_a_fault_names_its_line_and_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=f"train.csv.*{re.escape(message)}"):
        write_and_read(tmp_path, HEADER + rows)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train.csv", CLEAN.encode("cp1252"), "line 2: not UTF-8"),
        ("train.csv", CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        ("train.csv", CLEAN.replace("polarity", "label"), "lacks 'polarity'"),
        ("train.jsonl", '{"text": "a", "image": "a"}\n{"text": ', "line 2: not JSON"),
        ("train.json", "[" * 100_000, "line 1"),
        ("train.txt", "I like $T$\ncats\n1\na.jpg\nI like $T$\ndogs\n", "line 5: the last record has 2 lines"),
        ("train.txt", "IMGID:1\ncats\tO\ndogs\tX-POS\n", "line 3: the tag 'X-POS' is neither O"),
        ("train.json", '[\n{"words": ["a"], "image_id": "a", "aspects": [{"from": 0}]}]', "line 2: record 1: aspects"),
    ],
    ids=range(8),
)
def test_other_forms_name_their_faults_too(tmp_path, name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write_and_read(tmp_path, text, name)


def test_an_offset_picks_among_repeats(tmp_path):
    (post,) = write_and_read(tmp_path, "text,image,aspect,polarity,start\ncat meets cat,a.jpg,cat,neutral,10\n")
    assert post.aspects == (Aspect(2, 3, "neutral"),)


def test_a_wrong_offset_says_where_the_nearest_mention_is(tmp_path):
    with pytest.raises(InputError, match=r"line 2: 'cat' is at characters 10 to 13 \(counting from 0\), not at 11"):
        write_and_read(tmp_path, "text,image,aspect,polarity,start\ncat meets cat,a.jpg,cat,neutral,11\n")


@pytest.mark.parametrize(
    ("offset_text", "start"), [("1,002", 1002), ("1.002", 1002), ("1 002", 1002), ("2,000", 2), ("2.0", 2)]
)
def test_an_offset_may_have_a_thousands_separator_or_decimals(tmp_path, offset_text, start):
    text = f"a cat {'x' * 995} cat"
    (post,) = write_and_read(tmp_path, f'text,image,aspect,polarity,start\n{text},a.jpg,cat,neutral,"{offset_text}"\n')
    assert split_words(text)[post.aspects[0].start][0] == start


def test_an_offset_with_two_readings_that_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="could be 1 or 1000"):
        write_and_read(tmp_path, f'text,image,aspect,polarity,start\n#cat {"x" * 994} cat,a.jpg,cat,neutral,"1,000"\n')


def test_curled_quotes_match_straight_ones(tmp_path):
    (post,) = write_and_read(tmp_path, HEADER + "at Bob’s place,a.jpg,Bob's place,neutral")
    assert post.aspects == (Aspect(1, 5, "neutral"),)


def test_the_published_table_may_have_its_columns_in_any_order(tmp_path):
    (post,) = write_and_read(tmp_path, "#3 String,#3 String,#2 ImageID,#1 Label\ncats,I like $T$,a.jpg,2\n")
    assert post == Post(("I", "like", "cats"), "a.jpg", (Aspect(2, 3, "positive"),))


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "train.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_posts(tmp_path / "train.csv")


def test_a_file_takes_less_than_30_times_its_size_so_that_one_at_the_limit_fits_4_gb(tmp_path):
    rows = (f"Number {n} says the 😀 coffee is fine,{n}.jpg,coffee,positive\n" for n in range(3000))
    (tmp_path / "train.csv").write_text(HEADER + "".join(rows), encoding="utf-8")
    peaks = []
    for _ in range(2):  # either reading may be the one that resizes the interpreter's table of interned strings
        tracemalloc.start()
        read_posts(tmp_path / "train.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert min(peaks) / (tmp_path / "train.csv").stat().st_size * MAX_BYTES < 30 * 100 * 2**20


@st.composite
def draw_posts(draw):
    posts = []
    for n in range(draw(st.integers(1, 4))):
        words = draw(
            st.lists(st.text("abÄéж7", min_size=1, max_size=4) | st.sampled_from('",;#😀'), min_size=1, max_size=6)
        )
        boundaries = sorted(draw(st.sets(st.integers(0, len(words)), min_size=2, max_size=4)))
        aspects = [Aspect(start, end, draw(st.sampled_from(POLARITIES))) for start, end in pairwise(boundaries)]
        posts.append(Post(tuple(words), f"{n}.jpg", tuple(aspects)))
    return posts


@given(draw_posts())
def test_every_form_reads_back_what_was_written(tmp_path_factory, expected):
    directory = tmp_path_factory.mktemp("forms")
    write_forms(directory, expected)
    for path in directory.iterdir():
        assert read_posts(path) == expected, path.read_text()


@real_data
def test_the_four_forms_of_twitter_2015_are_one_dataset():

    expected = {"train": (2101, [368, 1883, 928]), "dev": (727, [149, 670, 303]), "test": (674, [113, 607, 317])}
    fingerprints = set()
    for form in ("tsv", "txt", "json", "bio"):
        splits = {name: read_posts(path) for name, path in split_files(DATA / "twitter2015" / form).items()}
        assert {name: (len(posts), count_classes(posts, POLARITIES)) for name, posts in splits.items()} == expected
        fingerprints.add(tuple(map(compute_fingerprint, splits.values())))
    assert len(fingerprints) == 1


class FileWritingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickles_run_no_code(tmp_path):
    (tmp_path / "labels.pkl").write_bytes(pickle.dumps({"1": FileWritingPickle(tmp_path / "ran")}))
    np.savez(tmp_path / "regions.npz", feat=np.array([FileWritingPickle(tmp_path / "ran")]))
    with pytest.raises(InputError, match="only plain values"):
        read_matching(tmp_path / "labels.pkl")
    with pytest.raises(InputError, match=r"regions\.npz"):
        read_regions(tmp_path / "regions.npz", (tmp_path / "regions.npz").read_bytes())
    assert not (tmp_path / "ran").exists()


@real_data
def test_matching_labels_read_alike_pickled_and_as_json(tmp_path):
    sample = DATA / "itm" / "matching_sample.json"
    (tmp_path / "labels.pkl").write_bytes(pickle.dumps(json.loads(sample.read_text())))
    posts = read_matching(sample)
    assert len(posts) == 20 and {post.labels[0] for post in posts} == {0, 1}
    assert read_matching(tmp_path / "labels.pkl") == posts


def test_the_relation_corpus(tmp_path):
    (tmp_path / "r.csv").write_text('tweet_id,tweet,text_is_represented,image_adds\n12,"Look, a cat",0,1\n')
    assert read_relations(tmp_path / "r.csv") == [Post(("Look", ",", "a", "cat"), "T12.jpg", labels=(0, 1))]
    for rows, message in (("", "holds no posts"), ("7.1E+17,a cat,0,1", "line 2: tweet_id")):
        (tmp_path / "r.csv").write_text("tweet_id,tweet,text_is_represented,image_adds\n" + rows)
        with pytest.raises(InputError, match=message):
            read_relations(tmp_path / "r.csv")
