"""The tags that name a cell's run after its row, and link it to its tables."""

from dataclasses import dataclass

from orchestrator.results.formats import escape_markdown
from orchestrator.results.run_names import RunNames, format_settings_name
from orchestrator.tracking.records import MAX_NAME_LENGTH, MAX_TAG_LENGTH, NAME_TAG
from orchestrator.tracking.views import format_view_link, get_table_view_key
from trials.cells.cell import Cell
from trials.storage.digests import compute_digest

DESCRIPTION_TAG = "mlflow.note.content"
DIGEST_TAGS = {NAME_TAG: "mabsa.name", DESCRIPTION_TAG: "mabsa.description"}
"""For each tag that the UI lets the user edit, the tag that holds the digest of the generated value."""


@dataclass
class RowTagger:
    """Builds the row tags of the cells of one output directory."""

    run_names: RunNames
    experiment_id: str
    directory_id: str

    def build_tags(self, cell: Cell, logged_tags: dict[str, str]) -> dict[str, str]:
        """Build the tags of `cell`. A name or a description that the user has edited keeps its `logged_tags` value."""
        references = self.run_names.list_rows(cell)
        links = [self._format_link(reference.table, reference.row) for reference in references]
        tags = {
            NAME_TAG: self.run_names.format_name(cell)[:MAX_NAME_LENGTH],
            DESCRIPTION_TAG: ("\n\n".join(links) or "No table shows this run.")[:MAX_TAG_LENGTH],
            "row": references[0].row[:MAX_TAG_LENGTH] if references else "none",
        }
        # A run that has no digests was named by its settings, and had no description.
        default_digests = {NAME_TAG: compute_digest(format_settings_name(cell)[:MAX_NAME_LENGTH])}
        for tag, digest_tag in DIGEST_TAGS.items():
            generated_digest = logged_tags.get(digest_tag, default_digests.get(tag))
            if logged_tags.get(tag) and compute_digest(logged_tags[tag]) != generated_digest:
                tags[tag] = logged_tags[tag]
            else:
                tags[digest_tag] = compute_digest(tags[tag])
        return tags

    def _format_link(self, table: str, row: str) -> str:
        link = format_view_link(self.experiment_id, get_table_view_key(self.directory_id, table))
        return f"Row “{escape_markdown(row)}” of the table [{escape_markdown(table)}]({link})"
