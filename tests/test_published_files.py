"""The files of github.com/yangheng95/ABSADatasets, in the clone that ABSA_DATASETS names, and the readers' scaling."""

import ast
import json
import os
import time
from itertools import pairwise
from pathlib import Path

import pytest

import mabsa
from trials.data.dataset import read_posts
from trials.errors import InputError

pytestmark = pytest.mark.slow
CLONE = Path(os.environ.get("ABSA_DATASETS", "absent")) / "datasets"


def count_marked(lines):
    return len([line for line in lines if line.strip()]) // 3


def count_tagged(lines):
    """Count the words with a polarity that are tagged B, or whose polarity differs from that of the line above."""
    rows = [line.split() or ["", "O", "-100"] for line in ["", *lines]]
    return sum(
        row[2] not in ("-100", "-999") and (row[1] == "B-ASP" or row[2] != above[2]) for above, row in pairwise(rows)
    )


def count_triplets(lines):
    return sum(len(ast.literal_eval(line.split("####")[-1])) for line in lines if line.strip())


def count_quadruples(lines):
    return sum(len(json.loads(line)["labels"]) for line in lines if line.strip())


COUNTERS = {"apc": count_marked, "atepc": count_tagged, "aste": count_triplets, "acos": count_quadruples}


@pytest.mark.skipif(not CLONE.is_dir(), reason="ABSA_DATASETS does not name a clone of yangheng95/ABSADatasets")
def test_the_collection_is_read_and_its_aspects_add_up():
    read_count = 0
    errors = {}
    for kind, count_aspects in COUNTERS.items():
        for path in sorted((CLONE / f"{kind}_datasets").rglob("*.jsonl" if kind == "acos" else "*")):
            if path.is_dir() or path.suffix in (".inference", ".ignore", ".py") or path.stem.lower() == "readme":
                continue
            try:
                posts = read_posts(path)
            except InputError as error:
                errors[path] = str(error)
                continue
            actual = sum(len(post.annotated) + post.origin.merged_count + post.origin.dropped_count for post in posts)
            assert actual == count_aspects(path.read_text(encoding="utf-8").split("\n")), path
            read_count += 1
    assert read_count >= 155, errors
    # Each of these has a record that lacks its aspect line, or that was converted from such a record.
    assert {path.parent.name for path in errors} <= {"99.PoliticalData"}


RECORDS = {
    "a.csv": ("text,aspect,polarity\n", '"Post {n} has hot tea, too",tea,{label}\n', ""),
    "a.json": ("[", '{{"text": "Post {n} has tea", "label": [[0, 4, "{label}"]]}},', '{"text": "end"}]'),
    "marked.txt": ("", "Post {n} has hot $T$, too\ntea\n{label}\n", ""),
    "conll.txt": ("", "Post O\n{n} O\ntea B-{label}\n\n", ""),
    "aste.txt": ("", "Post {n} has tea####[([3], [0], '{label}')]\n", ""),
    "a.xml": (
        "<sentences>",
        '<sentence><text>tea {n}</text><aspectTerm term="tea" polarity="{label}"/></sentence>\n',
        "</sentences>",
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_reading_and_splitting_take_linear_time(tmp_path, name):
    """Ten times the rows would take a hundred times as long in quadratic time."""
    header, record, footer = RECORDS[name]
    seconds = []
    for row_count in (30, 3_000, 30_000):  # the first pays for imports
        rows = (record.format(n=n, label=("neg", "neu", "pos")[n % 3]) for n in range(row_count))
        (tmp_path / name).write_text(header + "".join(rows) + footer)
        started = time.process_time()
        assert len(read_posts(tmp_path / name)) >= row_count
        read_at = time.process_time()
        mabsa.split(tmp_path / name, to=tmp_path / str(row_count))
        seconds.append((read_at - started, time.process_time() - read_at))
    print(name, seconds[1:])
    assert all(large < 20 * small for small, large in zip(*seconds[1:]))
