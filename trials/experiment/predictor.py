"""An exported model, from raw text and image files to aspects."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from trials.cells.exports import list_member_directories
from trials.cells.records import Prediction
from trials.cells.settings import Task
from trials.data.dataset import require_path
from trials.data.ensemble import combine_predictions
from trials.data.images import try_image
from trials.data.post import Post
from trials.data.words import find_url_words
from trials.errors import InputError, create_line_error
from trials.experiment.exported_model import ExportedModel, PostValues
from trials.experiment.prediction_input import VALUES_PATH, PredictionInput
from trials.experiment.prediction_records import PredictionRecord, RecordFormatter, build_record
from trials.experiment.sources import Sources
from trials.features.cache import FeatureCache
from trials.logs import logger
from trials.networks.hardware import get_default_device
from trials.plugins.registry import Registry


class Predictor:
    """An exported model or ensemble, loaded to predict in this process.

    Args:
        directory: The directory that `mabsa export` wrote.
        plugins: The `.py` paths or package names of plug-ins, or a `Registry` of them. A plug-in's model needs its
            plug-in here, or `trust_code`.
        device: The device of the model and its feature extractors. The default is CUDA if available, or else the CPU.
        task: `"masc"` makes a `jmasa` model label given aspects. The default is the task that it was trained on.
        trust_code: Whether to run the plug-in that the export holds. No code in an export runs without it.

    Raises:
        InputError: If `directory` is not an export or has a newer format, if a plug-in is missing or does not load,
            if the weights do not fit the model's code, or if the model cannot do `task`.
    """

    def __init__(
        self,
        directory: Path | str,
        plugins: Iterable[str] | Registry = (),
        device: torch.device | None = None,
        *,
        task: Task | None = None,
        trust_code: bool = False,
    ) -> None:
        self.registry = plugins if isinstance(plugins, Registry) else Registry.from_names(plugins)
        self.device = device or get_default_device()
        self.members = [
            ExportedModel(member_directory, self.registry, self.device, task, trust_code)
            for member_directory in list_member_directories(require_path(Path(directory).absolute()))
        ]
        self.cell = self.members[0].cell  # this and `model` are the first member's
        self.model = self.members[0].model
        self.task = self.model.task
        self.classes = self.cell.classes
        self.aspects_given = self.task == "masc"
        self.kinds = sorted({kind for member in self.members for kind in member.kinds})

    def predict(self, posts: Any) -> list[PredictionRecord]:
        """Predict the aspects of `posts`, or for a `masc` model the polarities of their aspects.

        An image that cannot be decoded logs a warning, and its post is predicted without an image.

        Args:
            posts: A text, a mapping, an iterable of either, or a DataFrame with a row for each post. A mapping or row
                has `text`, and optionally `image`: a path that is absolute, or relative to the working directory or
                its `images` subdirectory. For `masc` it also has `aspects`, a list of terms in the text. For a model
                that was trained on imported features it also has `caption`, `faces` or `regions`.

        Returns:
            A dictionary for each post, in order, with `text`, `image`, `aspects`, `task` and the post's other keys.
            Given aspects keep their order. Each aspect has `text`, `start` and `end` (character offsets, end exclusive;
            None for a category), `polarity` (None for `mate`) and `confidence`. If the model computes them,
            `probabilities` maps each class to its probability.

        Raises:
            InputError: If a post is invalid, or its image file or an imported feature is missing; the message gives
                the post's number, from 1. Also if a `masc` model gets no aspect in any post.
        """
        records = self.predict_values(posts, tolerant=False)
        for number, record in enumerate(records, 1):
            if "error" in record:
                raise create_line_error(VALUES_PATH, number, record["error"])
        return records

    def predict_values(self, values: Any, tolerant: bool) -> list[PredictionRecord]:
        """Return a record for each post in `values`. If `tolerant`, that of an invalid post has an `error`."""
        prediction_input = PredictionInput.from_values(values, self.classes, self.aspects_given, tolerant)
        self.check_input(prediction_input, VALUES_PATH)
        records = self.predict_records(prediction_input.posts, Sources(Path.cwd()))
        return list(map(RecordFormatter(prediction_input).format_record, records, prediction_input.groups))

    def check_input(self, prediction_input: PredictionInput, path: Path) -> None:
        """Check the posts of `prediction_input`, and warn if it gives aspects that the model does not use."""
        self.check(prediction_input.posts, path)
        if not self.aspects_given and (row_count := prediction_input.count_rows_with_aspects()):
            hint = " Pass --task masc to label them instead." if self.task == "jmasa" else ""
            logger.warning(
                f"Note: the model extracts its own aspects ({self.task}), and does not use those that "
                f"{row_count:,} of the rows give.{hint}"
            )

    def check(self, posts: list[Post], path: Path) -> None:
        """Raise an `InputError` if `posts` do not fit the model's task, and warn about posts without an image."""
        valid_posts = [post for post in posts if not post.origin.error]
        if self.aspects_given and valid_posts and not any(post.annotated for post in valid_posts):
            raise InputError(f"{path}: this model classifies given aspects (masc). Add an 'aspect' column.")
        if not self.aspects_given and any(post.origin.has_category for post in valid_posts):
            raise InputError(f"{path} has categories, which only a model for masc can be given")
        imageless_count = sum(not (post.image or any((post.origin.side_values or {}).values())) for post in valid_posts)
        if imageless_count and self.kinds:
            logger.warning(
                f"Note: {imageless_count:,} of {len(valid_posts):,} posts name no image, and the model sees none"
            )

    def predict_records(self, posts: list[Post], sources: Sources) -> list[PredictionRecord]:
        """Return a record for each of `posts`. That of a post that cannot be predicted has an `error`."""
        outcomes: dict[int, Prediction | str] = {
            index: post.origin.error for index, post in enumerate(posts) if post.origin.error
        }
        values = {}
        for index, post in enumerate(posts):
            try:
                if index not in outcomes:
                    values[index] = self.look_up(post, sources)
            except (ValueError, InputError) as error:
                outcomes[index] = str(error)
        outcomes |= zip(values, self.predict_posts([posts[index] for index in values], list(values.values())))
        return [build_record(post, outcomes[index], self.task, self.classes) for index, post in enumerate(posts)]

    def look_up(self, post: Post, sources: Sources) -> list[PostValues]:
        """Find the files and texts that each member reads for a post, and warn if its image cannot be decoded."""
        values = [member.look_up(post, sources) for member in self.members]
        if file := next(filter(None, (member_values.get("image") for member_values in values)), None):
            image_or_error = try_image(file.read_bytes(), 8)
            if isinstance(image_or_error, str):
                logger.warning(f"{file} cannot be read ({image_or_error}), so its post gets no image")
        return values

    def predict_posts(
        self, posts: list[Post], values: list[list[PostValues]], with_tags: bool = False
    ) -> list[Prediction]:
        """Predict `posts` from the results of `look_up`. `with_tags` keeps what a further ensemble averages."""
        with_tags = with_tags or len(self.members) > 1
        with tempfile.TemporaryDirectory() as temp_directory:
            cache = FeatureCache(Path(temp_directory))  # members share the features that they have in common
            runs = [
                member.predict_posts(posts, [post_values[index] for post_values in values], cache, with_tags)
                for index, member in enumerate(self.members)
            ]
        predictions = combine_predictions(runs, self.classes)
        if self.aspects_given:
            return predictions
        return [prediction.exclude_words(find_url_words(post)) for post, prediction in zip(posts, predictions)]
