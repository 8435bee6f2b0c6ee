"""`evaluate`: the scores of exports or prediction files on a labelled file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import pandas as pd

from orchestrator.planning.datasets import get_read_options
from orchestrator.report.cases import count_confusions, list_classes, score_classes
from orchestrator.results.calibration import compute_calibration_error
from orchestrator.settings.schema import DatasetFiles
from orchestrator.store.csv_files import format_csv
from orchestrator.workflows.output_files import OutputFile
from trials.cells.exports import list_member_directories, read_export_metadata
from trials.cells.records import Prediction, Span
from trials.cells.scoring import score
from trials.cells.settings import Task
from trials.data.dataset import require_path
from trials.data.ensemble import combine_predictions
from trials.data.external_predictions import check_same_classes, get_recorded_classes, match_predictions
from trials.data.post import Post
from trials.data.predicted_aspects import TASKS, LabelledFile
from trials.data.text import annotate_errors
from trials.errors import InputError, create_unknown_name_error
from trials.logs import logger
from trials.storage.files import read_json

SHEET_COLUMNS = ["text", "image", "aspect", "gold", "prediction"]
IMAGE_ABLATIONS = ("none", "swapped")


class Run(NamedTuple):
    """The predictions of one source or ensemble, for each post of the labelled file."""

    task: Task
    predictions: list[Prediction]


@dataclass
class Evaluation:
    """A labelled file, and the options with which sources are scored on it."""

    files: DatasetFiles
    task: Task | None = None
    image_ablation: str | None = None  # one of `IMAGE_ABLATIONS`
    plugins: list[str] = field(default_factory=list)
    base_directory: Path | None = None  # of relative paths; by default the file's directory
    trust_code: bool = False

    @property
    def path(self) -> Path:
        assert self.files.path
        return self.files.path

    @cached_property
    def gold(self) -> LabelledFile:
        return LabelledFile(self.path, get_read_options(self.files))

    def run(
        self, sources: Sequence[Path], out: Path | None, overwrite: bool = False, against: Path | None = None
    ) -> dict[str, Any]:
        """Return the scores of the ensemble of `sources` in percent, and write the sheet to `out` if it is given.

        The scores are compared with those of `against`, or under an image ablation with those on the real images.
        """
        all_sources = [*sources, against] if against else sources
        self._check_arguments(sources, against)
        output = OutputFile(out, overwrite, [self.path, *all_sources]) if out else None
        if not any(post.annotated for post in self.gold.posts):
            raise InputError(f"{self.path} has no labelled aspects to score against")
        if not any(source.is_dir() for source in map(require_path, all_sources)):
            self._warn_about_export_options()
        task, predictions = self._load_ensemble(sources, self.image_ablation)
        baseline = self._load_ensemble([against]) if against else self._load_unablated(sources)
        if baseline and baseline.task != task:
            raise InputError(f"--against {against} does {baseline.task}, not {task}. Pass --task to score both on one.")
        if output:
            rows = list(_iter_sheet_rows(self.gold.posts, predictions, len(self.files.classes)))
            with output.open() as file:
                file.write(format_csv(pd.DataFrame(rows, columns=[*SHEET_COLUMNS, *self.files.classes])))
        per_class = {
            class_scores.name: {key: value for key, value in class_scores._asdict().items() if key != "name"}
            for class_scores in score_classes(count_confusions(predictions), list_classes(task, self.files.classes))
        }
        scores = score(task, predictions) | {"calibration_error": compute_calibration_error(predictions)}
        comparison = {"comparison": _compare_scores(predictions, baseline)} if baseline else {}
        return {"task": task, "posts": len(self.gold.posts), **scores, "per_class": per_class, **comparison}

    def _check_arguments(self, sources: Sequence[Path], against: Path | None) -> None:
        if not sources:
            raise InputError("name an export or a prediction file to evaluate")
        if self.task not in (None, *TASKS):
            raise create_unknown_name_error("task", str(self.task), TASKS)
        if against and self.image_ablation:
            raise InputError(f"--images {self.image_ablation} compares with the real images, so it takes no --against")

    def _warn_about_export_options(self) -> None:
        values = {name: getattr(self.files, name) for name in ("images", "captions", "faces", "regions")}
        for name, value in (values | {"plugin": self.plugins, "trust-code": self.trust_code}).items():
            if value:
                logger.warning(f"Note: --{name} is not used, since no source is an export")

    def _load_unablated(self, sources: Sequence[Path]) -> Run | None:
        """Predict with the real images, as the baseline of an ablation. `none` does not require them."""
        try:
            return self._load_ensemble(sources) if self.image_ablation else None
        except InputError as error:
            logger.warning(f"Note: the scores are not compared with those on the real images: {error}")
            return None

    def _load_ensemble(self, sources: Sequence[Path], image_ablation: str | None = None) -> Run:
        runs = []
        for source in sources:
            if source.is_dir():
                runs.append(self._predict_with_export(source, image_ablation, with_tags=len(sources) > 1))
            elif image_ablation:
                raise InputError(f"--images {image_ablation} needs exports, and {source} is a file of predictions")
            else:
                runs.append(Run(*match_predictions(source, self.gold, self.task)))
        tasks = [run.task for run in runs]
        if len(set(tasks)) > 1:
            raise InputError(f"these sources do different tasks, {' and '.join(tasks)}, so they cannot be ensembled")
        return Run(tasks[0], combine_predictions([run.predictions for run in runs], self.files.classes))

    def _predict_with_export(self, export: Path, image_ablation: str | None, with_tags: bool) -> Run:
        # torch is slow to import, and prediction files do not need it.
        from orchestrator.workflows.predict import CHUNK_SIZE, load_sources
        from trials.experiment.predictor import Predictor

        posts = self.gold.posts
        # Any extractor can be scored on `mate`, by its spans alone.
        model_task = None if self.task == "mate" else self.task
        predictor = Predictor(export, self.plugins, task=model_task, trust_code=self.trust_code)
        if self.task == "mate" and predictor.aspects_given:
            raise InputError(f"{export} was trained on masc, and cannot do mate")
        if "mate" not in (self.task, predictor.task):
            check_same_classes(export, predictor.classes, self.files.classes)
        values: list[list[dict[str, Any]]] = [[{} for _ in predictor.members] for _ in posts]
        predictor.check(posts, self.path)
        if image_ablation != "none":
            sources = load_sources(predictor, self.files, posts, self.base_directory or self.path.parent)
            for index, post in enumerate(posts):
                with annotate_errors(self.path, post.origin.line):
                    values[index] = predictor.look_up(post, sources)
        if image_ablation == "swapped":
            values = _swap_images(posts, values)
        predictions = []
        for chunk in (slice(start, start + CHUNK_SIZE) for start in range(0, len(posts), CHUNK_SIZE)):
            predictions += predictor.predict_posts(posts[chunk], values[chunk], with_tags)
        for post, prediction in zip(posts, predictions):
            prediction.image = post.image
            if predictor.aspects_given:  # the model's spans index words that were split at the aspect boundaries
                prediction.gold = [Span(*aspect) for aspect in post.annotated]
                spans = zip(prediction.gold, prediction.predicted, strict=True)
                prediction.predicted = [gold._replace(polarity=predicted.polarity) for gold, predicted in spans]
        if (self.task, predictor.task) == ("mate", "jmasa"):
            return Run("mate", [prediction.remove_polarities() for prediction in predictions])
        return Run(predictor.task, predictions)


def find_source_classes(sources: Sequence[Path]) -> tuple[str, ...] | None:
    """Return the classes of the first of `sources` that records any: an export, or a cell's prediction file."""
    for source in sources:
        if source.is_dir():
            return get_recorded_classes(read_export_metadata(list_member_directories(source)[0])["cell"])
        if source.is_file() and source.with_name("cell.json").is_file():
            return get_recorded_classes(read_json(source.with_name("cell.json")))
    return None


def _compare_scores(predictions: list[Prediction], baseline: Run) -> dict[str, dict[str, float]]:
    """Return the baseline's value of each score, and the gain over it with its bootstrap interval."""
    from orchestrator.results.bootstrap import compare_predictions  # SciPy is slow to import

    baseline_scores = score(*baseline)
    gains = compare_predictions(baseline.task, predictions, baseline.predictions)
    return {name: {"baseline": baseline_scores[name], **gain._asdict()} for name, gain in gains.items()}


def _swap_images[T](posts: list[Post], values: list[T]) -> list[T]:
    """Permute the images in one random cycle. Each image keeps its caption and its regions."""
    by_image = {post.image: post_values for post, post_values in zip(posts, values)}
    if len(by_image) < 2:
        raise InputError("--images swapped needs at least two images")
    cycle = Random(0).sample(list(by_image), len(by_image))
    replacements = dict(zip(cycle, cycle[1:] + cycle[:1]))
    return [by_image[replacements[post.image]] for post in posts]


def _iter_sheet_rows(posts: list[Post], predictions: list[Prediction], class_count: int) -> Iterator[list[Any]]:
    """Yield a row for each span that is gold or predicted."""
    for post, prediction in zip(posts, predictions):
        gold = {span[:2]: span.polarity or "aspect" for span in prediction.gold}
        predicted = {span[:2]: span.polarity or "aspect" for span in prediction.predicted}
        probabilities = dict(zip(predicted, prediction.list_probabilities()))
        for span in sorted(gold | predicted):
            span_probabilities: Sequence[float | None] = probabilities.get(span) or [None] * class_count
            post_columns = [post.original_text, post.image, post.get_term((*span, None))]
            yield [*post_columns, gold.get(span), predicted.get(span), *span_probabilities]
