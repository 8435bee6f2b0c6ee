"""The irregularities of published files that the readers resolve and count."""

from enum import StrEnum


class Oddity(StrEnum):
    """An irregularity of a record that has one sensible reading. The value describes it for `data check`."""

    SEVERAL_MARKERS = "records with several $T$; all are filled in, and the first whole word is the aspect"
    NO_MARKER = "records without $T$; the term is searched for in the text"
    ATTACHED_MARKER = "aspects without a space beside them; every text of the file is split as raw text"
    SEVERAL_MENTIONS = "terms with several mentions and no offset; the first, or the nearest to its opinion, is used"
    ABSENT_TERM = "terms that do not occur in their text; dropped"
    IMPLICIT = "implicit aspects; dropped"
    CONFLICT = "spans with several labels in one record; dropped, unless --labels maps `conflict`"
    CONFLICTING_RECORD = "records that repeat an earlier span with another label; read as a repeated post"
    PADDED_SPAN = "spans with white space at an end; trimmed"
    UNOPENED_TAG = "I- tags that continue no aspect; each starts one"
    BLANK_WORD = "tagged words that are only white space; left out"
    MISALIGNED_POLARITY = "blocks whose polarities and tags cover different words; the polarities are used"
    NO_POLARITY = "blocks with tags but no polarity; read without an aspect"
    NOT_ACCEPTED = "records that were rejected, skipped or not annotated; left out"
