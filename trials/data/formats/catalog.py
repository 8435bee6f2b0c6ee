"""Every format, in the order in which they are tried."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from trials.data.data_file import DataFile
from trials.data.formats import (
    acos,
    aspect_list,
    aste,
    atepc,
    conll,
    doccano,
    imgid,
    inline_tags,
    label_studio,
    lines,
    marked_lines,
    prodigy,
    semeval,
    standard,
    tombert,
    word_spans,
)
from trials.data.row_reader import Row
from trials.errors import create_unknown_name_error


class Format(NamedTuple):
    """A file format, under the name that `--format` takes and `data check` prints."""

    name: str
    recognise: Callable[[DataFile], bool]
    read: Callable[[DataFile], Iterable[Row]]
    whole_posts: bool = True  # otherwise the rows with one text and image are merged into a post
    has_columns: bool = False  # `--columns` applies
    is_strict: bool = False  # the standard columns, where contradicting rows are the user's to correct


FORMATS = (
    Format("imgid", imgid.is_imgid, imgid.read_imgid),
    Format("semeval", semeval.has_terms, semeval.read_terms, whole_posts=False),
    Format("semeval-categories", semeval.is_semeval, semeval.read_categories, whole_posts=False),
    Format("tombert", tombert.is_tombert, tombert.read_tombert, whole_posts=False),
    Format("aste", aste.is_aste, aste.read_aste),
    Format("acos", acos.is_acos, acos.read_acos),
    Format("inline-tags", inline_tags.is_inline_tags, inline_tags.read_inline_tags),
    Format("marked", marked_lines.is_marked, marked_lines.read_marked, whole_posts=False),
    Format("atepc", atepc.is_atepc, atepc.read_atepc, whole_posts=False),
    Format("conll", conll.is_conll, conll.read_conll),
    Format("word-spans", word_spans.is_word_spans, word_spans.read_word_spans),
    Format("label-studio", label_studio.is_label_studio, label_studio.read_label_studio, has_columns=True),
    Format("doccano", doccano.is_doccano, doccano.read_doccano, has_columns=True),
    Format("prodigy", prodigy.is_prodigy, prodigy.read_prodigy, has_columns=True),
    Format("aspect-list", aspect_list.is_aspect_list, aspect_list.read_aspect_list, has_columns=True),
    Format("records", standard.is_records, standard.read_records, whole_posts=False, has_columns=True, is_strict=True),
    Format("table", standard.is_table, standard.read_table, whole_posts=False, has_columns=True, is_strict=True),
    Format("lines", lines.is_lines, lines.read_lines),
)
FORMAT_NAMES = tuple(file_format.name for file_format in FORMATS)


def find_format(file: DataFile) -> Format | None:
    """Return the format that the options name, or else the first that recognises `file`, or None."""
    if file.options.format:
        if file.options.format not in FORMAT_NAMES:
            raise create_unknown_name_error("format", file.options.format, FORMAT_NAMES)
        return FORMATS[FORMAT_NAMES.index(file.options.format)]
    return next((file_format for file_format in FORMATS if file_format.recognise(file)), None)
