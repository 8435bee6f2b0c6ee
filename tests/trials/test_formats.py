"""Each published format gives its aspects, counts its oddities, and refuses anything else with a line."""

import json
import re
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mabsa
from orchestrator.cli import data as data_commands
from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from trials.data.dataset import read_file, read_posts
from trials.data.formats.catalog import FORMAT_NAMES
from trials.data.options import ReadOptions, parse_column_pairs, parse_label_pairs
from trials.errors import InputError


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def format_tags(*posts):
    return "\n".join(post.replace(" ", "\n").replace("/", " ") + "\n" for post in posts)


TEXT = "Slow lift , good front desk"
OTHER = "Plain tea"
EXPECTED = [(TEXT, [("lift", "negative"), ("front desk", "positive")]), (OTHER, [("tea", "neutral")])]
SPANS = [(TEXT, [(5, 9, "negative"), (17, 27, "positive")]), (OTHER, [(6, 9, "neutral")])]
TOMBERT_HEADER = "index\t#1 Label\t#2 ImageID\t#3 String\t#3 String\n"
TERMS = [(text, [{"term": term, "polarity": label} for term, label in aspects]) for text, aspects in EXPECTED]
REGIONS = [
    (text, [{"start": start, "end": end, "text": text[start:end], "labels": [label]} for start, end, label in spans])
    for text, spans in SPANS
]
ROWS = [{"text": text, "aspect": term, "polarity": label} for text, aspects in EXPECTED for term, label in aspects]

SAMPLES = {
    "table.csv": pd.DataFrame(ROWS).to_csv(index=False),
    "records.jsonl": format_json_lines(*(row | {"words": 4} for row in ROWS)),
    "marked.txt": "Slow $T$ , good front desk\nlift\n-1\nSlow lift , good $T$\nfront desk\n1\nPlain $T$\ntea\n0\n",
    "tombert.tsv": TOMBERT_HEADER + "1\t0\t\tSlow $T$ , good front desk\tlift\n"
    "2\t2\t\tSlow lift , good $T$\tfront desk\n3\t1\t\tPlain $T$\ttea\n",
    "imgid.txt": format_tags(
        "IMGID:1 Slow/O lift/B-NEG ,/O good/O front/B-POS desk/I-POS", "IMGID:2 Plain/O tea/B-NEU"
    ),
    "conll.txt": format_tags("Slow/O lift/B-NEG ,/O good/O front/B-POS desk/I-POS", "Plain/O tea/B-NEU"),
    "conll.bioes.txt": format_tags(
        "-DOCSTART-/X/O", "Slow/A/O lift/N/S-NEG ,/P/O good/A/O front/N/B-POS desk/N/E-POS", "Plain/A/O tea/N/S-NEU"
    ),
    "atepc.txt": format_tags(
        "Slow/O/-100 lift/B-ASP/Negative ,/O/-100 good/O/-100 front/B-ASP/-100 desk/I-ASP/-100",
        "Slow/O/-100 lift/B-ASP/-100 ,/O/-100 good/O/-100 front/B-ASP/Positive desk/I-ASP/Positive",
        "Plain/O/-100 tea/B-ASP/Neutral",
    ),
    "atepc.first.txt": format_tags(
        "Slow/O/-1 lift/B-ASP/0 ,/O/-1 good/O/-1 front/B-ASP/2 desk/I-ASP/2", "Plain/O/-1 tea/B-ASP/1"
    ),
    "inline-tags.txt": f"{TEXT}####Slow=O lift=T-NEG ,=O good=O front=T-POS desk=T-POS\n{OTHER}####Plain=O tea=T-NEU\n",
    "aste.txt": f"{TEXT}####[([1], [0], 'NEG'), ([4, 5], [3], 'POS')]\n{OTHER}####[((1, 1), (0, 0), 'Neutral')]\n",
    "acos.tsv": f"{TEXT}\t1,2 A#B 0 0,1\t4,6 A#B 2 3,4\n{OTHER}\t1,2 A#B 1 -1,-1\n",
    "acos.terms.txt": "".join(
        f"{text}####{[[term, 'a b', label, 'NULL'] for term, label in aspects]}\n" for text, aspects in EXPECTED
    ),
    "aspect-list.csv": pd.DataFrame(TERMS, columns=["raw_text", "aspectTerms"]).to_csv(index=False),
    "aspect-list.jsonl": format_json_lines(*({"text": text, "aspects": terms} for text, terms in TERMS)),
    "word-spans.json": format_json_lines(
        {
            "words": TEXT.split(),
            "aspects": [{"from": 1, "to": 2, "polarity": "NEG"}, {"from": 4, "to": 6, "polarity": "POS"}],
        },
        {"words": OTHER.split(), "aspects": [{"from": 1, "to": 2, "polarity": "NEU", "term": ["tea"]}]},
    ),
    "doccano.jsonl": format_json_lines(*({"id": 1, "text": text, "label": spans} for text, spans in SPANS)),
    "doccano.relations.jsonl": format_json_lines(
        *(
            {"text": text, "entities": [dict(zip(("start_offset", "end_offset", "label"), span)) for span in spans]}
            for text, spans in SPANS
        )
    ),
    "prodigy.jsonl": format_json_lines(
        *(
            {"text": text, "spans": [dict(zip(("start", "end", "label"), span)) for span in spans], "answer": "accept"}
            for text, spans in SPANS
        )
    ),
    "label-studio.min.json": json.dumps([{"id": 1, "text": text, "label": regions} for text, regions in REGIONS]),
    "label-studio.csv": pd.DataFrame(
        [{"text": text, "label": json.dumps(regions)} for text, regions in REGIONS]
    ).to_csv(),
    "label-studio.json": json.dumps(
        [
            {"data": {"text": text}, "annotations": [{"result": [{"type": "labels", "value": r} for r in regions]}]}
            for text, regions in REGIONS
        ]
    ),
    "semeval.xml": f"""<sentences><sentence><text>{TEXT}</text><aspectTerms>
<aspectTerm term="lift\u00a0" polarity="negative" from="5" to="10"/>
<aspectTerm term="front desk" polarity="positive" from="17" to="27"/></aspectTerms>
<aspectCategories><aspectCategory category="service" polarity="neutral"/></aspectCategories></sentence>
<sentence><text>{OTHER}</text><Opinion target="tea" polarity="neutral" from="6" to="9"/></sentence></sentences>""",
}
SENTENCES = """<Reviews><Review><sentences>
<sentence><text>Fast, but dear.</text>{}</sentence><sentence><text>It is grey.</text>{}</sentence>
</sentences>{}</Review></Reviews>"""
OPINIONS = '<Opinion category="SPEED" polarity="positive"/><Opinion category="PRICE" polarity="negative"/>'
CATEGORIES = SENTENCES.format(OPINIONS, '<aspectCategory category="LOOK" polarity="neutral"/>', "")


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write_file


def list_aspects(posts):
    return [(post.text, [(post.get_term(span), span.polarity) for span in post.annotated]) for post in posts]


def check_file(path, **options):
    """Return the counts of the one split at `path`, and the count of each of its oddities."""
    report = open_dataset("a", parse_dataset_files(path=path, **options)).audit.check()
    (counts,) = report.splits.values()
    return counts, {oddity.kind: oddity.count for oddity in report.oddities}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_detected_and_gives_the_same_aspects(write, name):
    path = write(name, SAMPLES[name])
    format_name = name.split(".")[0]
    assert check_file(path)[0].format == format_name
    assert list_aspects(read_posts(path)) == list_aspects(read_posts(path, ReadOptions(format=format_name))) == EXPECTED
    unlabelled = read_posts(path, ReadOptions(labelled=False, needs_aspects=False, tolerant=True))
    assert [post.text for post in unlabelled] == [TEXT, OTHER]


@pytest.mark.parametrize("name", [name for name in SAMPLES if re.search("(?i)neg", SAMPLES[name])])
def test_each_format_takes_other_classes(write, name):
    text = SAMPLES[name]
    for pattern, label in (("neg(ative)?", "1"), ("neu(tral)?", "PER"), ("pos(itive)?", "five")):
        text = re.sub(rf"(?i)\b{pattern}\b", label, text)
    classes = ("1", "Per", "5")
    options = ReadOptions(classes=classes, labels=parse_label_pairs("five=5", classes=classes))
    assert [span.polarity for post in read_posts(write(name, text), options) for span in post.aspects] == [
        "1",
        "5",
        "Per",
    ]
    with pytest.raises(InputError, match=r"line \d.* is none of 1, Per, 5"):
        read_posts(write(name, SAMPLES[name]), options)


QUADRUPLES = format_json_lines(
    {"text": "tea again , hot tea", "labels": [{"aspect": "tea", "opinion": "hot", "polarity": "positive"}] * 2},
    {"text": "too dear", "labels": [{"aspect": "NULL", "opinion": "dear", "polarity": "negative"}]},
)
CONFLICT = "hot weak tea####[([2], [0], 'POS'), ([2], [1], 'NEG')]\n"
SPAN = {"start": 0, "end": 4, "label": "POS"}


@pytest.mark.parametrize(
    ("name", "text", "spans", "merged", "dropped", "oddities"),
    [
        ("a.txt", "sea$T$ and $T$ or $T$\nfood\n1\n$T$\ntea\n-1", [[(2, 3)], [(0, 1)]], 0, 0, {"several_markers": 1}),
        ("a.txt", "Terrace is windy\nterrace\nneg\nhot $T$\ntea\npos", [[(0, 1)], [(1, 2)]], 0, 0, {"no_marker": 1}),
        ("a.txt", "$T$\ntea\npos\nlate\ndelivery\nneg", [[(0, 1)], []], 0, 1, {"no_marker": 1, "absent_term": 1}),
        ("a.txt", "Rude $T$, sadly.\nman\nneg\nOh, $T$\ntea\npos", [[(1, 2)], [(2, 3)]], 0, 0, {"attached_marker": 1}),
        ("a.txt", "很好的$T$\n面条\npos", [[(3, 5)]], 0, 0, {"attached_marker": 1}),
        ("a.txt", "U.S. $T$\ntea\npos\nU.S. $T$\ntea\nneg", [[(1, 2)], [(1, 2)]], 0, 0, {"conflicting_record": 1}),
        ("a.txt", "hot tea####[([1], [0], 'POS'), ([1], [], 'POS')]", [[(1, 2)]], 1, 0, {}),
        ("a.txt", CONFLICT, [[]], 1, 1, {"conflict": 1}),
        ("a.jsonl", QUADRUPLES, [[(4, 5)], []], 1, 1, {"several_mentions": 2, "implicit": 1}),
        ("a.txt", "IMGID:1\n\u00a0\tO\ntea\tB-POS", [[(0, 1)]], 0, 0, {"blank_word": 1}),
        ("a.txt", "hot tea####1,2 A#B 2 0,1\t-1,-1 A#B 0 0,1", [[(1, 2)]], 0, 1, {"implicit": 1}),
        ("a.txt", format_tags("hot/O tea/I-POS pot/I-POS"), [[(1, 3)]], 0, 0, {"unopened_tag": 1}),
        (
            "a.txt",
            format_tags("the/B-ASP/-100 tea/I-ASP/Positive", "a/O/-100 pot/B-ASP/-100"),
            *([[(1, 2)], []], 0, 0, {"misaligned_polarity": 1, "no_polarity": 1}),
        ),
        (
            "a.json",
            json.dumps([{"words": ["tea"], "aspects": [{"from": 0, "to": 1, "polarity": "POS"}] * 2}])[:-1]
            + ', {"words": ["no"], "aspects": [{"term": []}]}]',
            *([[(0, 1)], []], 1, 0, {}),
        ),
        (
            "a.csv",
            pd.DataFrame(
                [("tea or tea", [{"term": "tea", "polarity": "pos"}] * 2), ("no", [{"term": "noaspectterm"}])],
                columns=["raw_text", "aspectTerms"],
            ).to_csv(),
            *([[(0, 1), (2, 3)], []], 0, 0, {"several_mentions": 2}),
        ),
        (
            "a.jsonl",
            format_json_lines(*({"text": "tea pot", "spans": [SPAN], "answer": a} for a in ("accept", "reject"))),
            *([[(0, 1)]], 0, 0, {"padded_span": 1, "not_accepted": 1}),
        ),
        (
            "a.json",
            json.dumps([{"text": "😀 tea", "label": [{"start": 3, "end": 6, "text": "tea", "labels": ["pos"]}]}]),
            *([[(1, 2)]], 0, 0, {}),
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_an_oddity_is_read_and_counted(write, name, text, spans, merged, dropped, oddities):
    path = write(name, text)
    counts, actual_oddities = check_file(path)
    assert [[aspect[:2] for aspect in post.aspects] for post in read_posts(path)] == spans
    assert (counts.merged_aspects, counts.dropped_aspects, counts.aspects_inside_words) == (merged, dropped, 0)
    assert actual_oddities == oddities


def test_an_ambiguous_mention_is_a_departure(write):
    audit = open_dataset("a", parse_dataset_files(path=write("a.jsonl", QUADRUPLES))).audit
    assert audit.departures[-1].description.endswith("has several mentions: 2")


def test_every_marker_is_filled_in(write):
    (post,) = read_posts(write("a.txt", "sea$T$ and $T$ or $T$\nfood\npos"))
    assert post.text == "seafood and food or food"


def test_labels_name_the_class_of_a_conflict_and_of_a_tag(write):
    assert check_file(write("a.txt", CONFLICT), labels="conflict=neutral")[0].classes["neutral"] == 1
    entities = write("a.txt", format_tags("IMGID:1 Mara/B-PER Voss/I-PER in/O Lakeport/B-LOC", "IMGID:2 Otters/B-ORG"))
    counts, _ = check_file(entities, labels="PER=neutral,LOC=neutral,ORG=drop")
    assert (counts.posts, counts.classes["neutral"], counts.dropped_aspects) == (2, 2, 1)


@pytest.mark.parametrize(
    ("text", "expected"), [(CATEGORIES, (2, 3, 1, 1, 1)), (SENTENCES.format("", "", OPINIONS), (1, 2, 1, 0, 1))]
)
def test_xml_without_terms_gives_its_categories(write, text, expected):
    counts, _ = check_file(write("a.xml", text))
    assert (counts.posts, counts.categories, *counts.classes.values()) == expected


def test_a_review_is_the_text_of_its_sentences(write):
    posts = read_posts(write("a.xml", SENTENCES.format("", "", OPINIONS)))
    assert {post.original_text for post in posts} == {"Fast, but dear. It is grey."}


def test_the_format_option_overrides_detection(write, capsys):
    data_commands.check(write("a.xml", SAMPLES["semeval.xml"]))
    assert "a: 1 × spans with white space at an end; trimmed (first on line 2)" in capsys.readouterr().out
    data_commands.check(write("a.xml", SAMPLES["semeval.xml"]), format="semeval-categories", json=True)
    counts = json.loads(capsys.readouterr().out)["splits"]["a"]
    assert (counts["format"], counts["categories"]) == ("semeval-categories", 1)
    with pytest.raises(InputError, match=r"unknown format 'connl'\. Did you mean 'conll'"):
        check_file(write("a.txt", SAMPLES["conll.txt"]), format="connl")


OTHER_KEYS = pd.DataFrame(ROWS).rename(columns={"aspect": "span", "polarity": "label"})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", OTHER_KEYS.to_json(orient="records", lines=True), "it has text, span, label"),
        (
            "a.jsonl",
            '{"text": "tea", "aspects": [], "notes": "a"}',
            "no aspect in its 1 rows; its keys are text, aspects",
        ),
        ("a.xml", "<sentences><sentence><text>tea</text><target/></sentence></sentences>", "sentence, text, target"),
        ("a.txt", format_tags("hot/O tea/O"), "found no aspect"),
        ("a.txt", "The bread was warm.\nNobody came.", "line 1: this is none of the formats"),
        ("a.txt", "$T$\ntea\npos\nno marker\nneg\n$T$\ntea\npos\nx", "line 6: expected 3 lines a record"),
        ("a.txt", "$T$\ntea\npos\n" + "late\ndelivery\nneg\n" * 2, "line 6: the aspect does not occur.* 2 of 3"),
        ("a.txt", "a b c d####[([0], [], 'POS')]\na b c d####[([0, 1, 3], [], 'POS')]", "line 2: .* not consecutive"),
        ("a.txt", "tea####[([1], [], 'POS')]", "line 1: the span 1 to 2 does not fit a post of 1 words"),
        ("a.txt", "tea####[([0], [], 'POS')]\ntea", "line 2: the line has no ####"),
        ("a.txt", format_tags("a/O/-100 b/O/-100 c/O/Positive"), "line 3: the word 'c' is tagged O"),
        ("a.jsonl", '{"text": "tea", "label": [[0, 4, "pos"]]}', "line 1: the span 0 to 4 does not fit"),
        ("a.tsv", "tea\t0,1 A#B 2 -1,-1\nsecond line", "line 2: the line has no tab"),
        ("a.jsonl", '{"text": "tea \\ud83d"}', "line 1: .* unpaired surrogate"),
        ("a.json", '[{"text": "a"}, {"text": "b", "label": [[0, 1, "x"]]}]', "line 1: record 2: the polarity 'x'"),
        ("a.xml", "\n\n<sentences>\n</text>", "line 4: not XML"),
    ],
    ids=range(16),
)
def test_any_other_irregularity_is_an_error(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_posts(write(name, text))


def test_other_keys_are_read_with_columns(tmp_path):
    OTHER_KEYS.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="it has text, span, label"):
        read_posts(tmp_path / "a.parquet")
    options = ReadOptions(columns=parse_column_pairs("aspect=span,polarity=label"))
    assert list_aspects(read_posts(tmp_path / "a.parquet", options)) == EXPECTED


def test_the_standard_aspects_come_before_another_tools_spans(write):
    record = {"text": "Plain tea", "aspects": [{"text": "tea", "polarity": "neutral"}], "spans": [SPAN]}
    assert list_aspects(read_posts(write("a.jsonl", json.dumps(record)))) == EXPECTED[1:]


def test_a_dropped_label_proves_no_coding(write):
    path = write("a.csv", "text,aspect,polarity\ngood soup,soup,1\nbad wine,wine,0\nsome rice,rice,-1")
    with pytest.raises(InputError, match="line 2: the polarity '1' is ambiguous"):
        check_file(path, labels="-1=drop")
    assert check_file(path, labels="0=drop")[0].classes["positive"] == 1


@pytest.mark.parametrize("options", [{"columns": "text=a,text=b"}, {"labels": "1=pos,1.0=neg"}])
def test_a_name_is_mapped_once(options):
    with pytest.raises(InputError, match="is mapped 2 times"):
        parse_dataset_files(**options)


@pytest.mark.parametrize(
    ("fields", "texts"),
    [
        (['"say ""hot"" tea"', '" the ""tea"""'], ['say "hot" tea', ' the "tea"']),
        (['" tea"', '"one\ttea"', '"two\r\ntea"'], [" tea", "one\ttea", "two\r\ntea"]),
        (['" hot tea "', "tea"], ['" hot tea "', "tea"]),
        (['"hot tea', 'tea is 5"'], ['"hot tea', 'tea is 5"']),
    ],
)
def test_a_tsv_may_quote_its_fields_or_not(write, fields, texts):
    path = write("a.tsv", "text\taspect\tpolarity\n" + "".join(f"{field}\ttea\tpos\n" for field in fields))
    assert [post.original_text for post in read_posts(path)] == texts


def test_an_offset_counts_a_quoted_crlf(write):
    (post,) = read_posts(write("a.csv", 'text,aspect,polarity,start\r\n"line one\r\nthe cat",cat,pos,14\r\n'))
    assert post.aspects == ((3, 4, "positive"),)


def test_punctuation_does_not_count_towards_the_word_limit(write):
    (post,) = read_posts(write("a.csv", f'text,aspect,polarity\n"{"well-known, " * 799}tea",tea,pos'))
    assert post.aspects[0].start == 799 * 4


def test_a_directory_may_hold_a_split_in_two_formats(write, tmp_path):
    write("train.tsv", SAMPLES["tombert.tsv"])
    write("train.txt", SAMPLES["marked.txt"])
    assert check_file(tmp_path)[0].aspects == 3
    write("train.txt", SAMPLES["marked.txt"].replace("tea", "rice"))
    with pytest.raises(InputError, match=r"train\.tsv and train\.txt are both the train split, and their posts differ"):
        check_file(tmp_path)
    assert check_file(tmp_path, format="marked")[0].format == "marked"


@pytest.mark.parametrize(("name", "format_name"), [("a.txt", None), ("a.csv", "lines")])
def test_plain_text_has_a_post_on_each_line(write, name, format_name):
    lines = ["The bread was warm.", "Call, text, or write", '"Nobody" came']
    file = read_file(write(name, "\n\n".join(lines)), ReadOptions(labelled=False, format=format_name))
    assert [(post.origin.line, post.original_text) for post in file.rows] == list(zip((1, 3, 5), lines))


@pytest.mark.parametrize(
    "record",
    ["Rude $T$ {n}.\nman\nneg\nRude $T$ {n}.\nman\npos\n", "{n} " + CONFLICT + "tea {n}####[([0], [], 'POS')]\n"],
)
def test_a_split_keeps_the_posts_of_a_file_with_conflicts(write, tmp_path, record):
    path = write("a.txt", "".join(record.format(n=n) for n in range(20)))
    mabsa.split(path, to=tmp_path / "data")
    assert Counter(open_dataset("a", parse_dataset_files(path=tmp_path / "data")).corpus.list_posts()) == Counter(
        read_posts(path)
    )


PIECES = [
    *"\n\t ,\"'[]{}()<>=:-09é😀\\",
    "$T$",
    "####",
    "null",
    "-1",
    "99",
    "[]",
    "{}",
    "true",
    "B-",
    "IMGID:",
    "\\ud800",
]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(["", *PIECES])), min_size=1, max_size=3)


@pytest.mark.parametrize("name", [*SAMPLES, "semeval-categories.xml"])
@settings(max_examples=25)
@given(EDITS, st.booleans(), st.sampled_from([None, None, "own", "other"]), st.sampled_from(FORMAT_NAMES))
def test_a_damaged_file_gives_valid_posts_or_a_clear_error(tmp_path_factory, name, edits, labelled, mode, other_format):
    text = SAMPLES.get(name, CATEGORIES)
    for position, deleted_count, inserted in edits:
        index = round(position * len(text))
        text = text[:index] + inserted + text[index + deleted_count :]
    path = tmp_path_factory.getbasetemp() / f"damaged.{name}"
    path.write_text(text, encoding="utf-8")
    format_name = {"own": name.split(".")[0], "other": other_format}.get(mode)
    try:
        posts = read_posts(path, ReadOptions(labelled=labelled, tolerant=not labelled, format=format_name))
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert posts and all(post.words or post.origin.error for post in posts)
        assert all(0 <= span.start < span.end <= len(post.words) for post in posts for span in post.annotated)
        assert all(post.text.encode() or post.origin.error for post in posts)
