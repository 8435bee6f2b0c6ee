"""The demo's dataset: generated posts over crops of scikit-image's photographs.

An image's tint shows the polarity of its subject, which the text sometimes leaves open. Some posts have the wrong
image, with any tint. Some words and some aspects' boundaries are ambiguous, so no model can reach 100.
"""

import csv
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image

from trials.data.post import POLARITIES
from trials.storage.files import write_atomically, write_text

REVISION = "2"
SIZES = {"train": 280, "dev": 90, "test": 150}
MISMATCHED_FRACTION = 0.25  # of posts
ASIDE_FRACTION = 0.3  # of posts
NO_OPINION_FRACTION = 0.4  # of posts
AMBIGUOUS_FRACTION = 0.15  # of aspects
QUALIFIED_FRACTION = 0.2  # of aspects
TINTS = {"negative": (0, 40, 255), "neutral": (128, 128, 128), "positive": (255, 150, 0)}
TINT_STRENGTH = 0.45
SUBJECTS = {
    "astronaut": ("astronaut", "space suit", "astronaut portrait"),
    "chelsea": ("cat", "tabby cat", "kitten"),
    "coffee": ("coffee", "espresso", "coffee cup"),
    "rocket": ("rocket", "rocket launch", "launch pad"),
    "coins": ("coins", "coin collection", "old coins"),
    "camera": ("photographer", "camera tripod", "cameraman"),
    "brick": ("brick wall", "bricks", "brickwork"),
    "hubble_deep_field": ("galaxies", "night sky", "star field"),
}
ASIDES = ("weather", "traffic", "music", "lunch", "train ride", "hotel")
OPINIONS = {
    "negative": ("awful", "terrible", "disappointing", "ugly", "horrible"),
    "neutral": ("here", "on show", "over there", "as usual", "on the list"),
    "positive": ("wonderful", "great", "beautiful", "amazing", "lovely"),
}
AMBIGUOUS_OPINIONS = ("unreal", "wild", "like something else")
QUALIFIERS = ("big", "little", "local", "famous")
OPENINGS = ("", "Honestly, ", "Today ", "I think ", "Update: ", "Well, ", "This morning ")
CLOSINGS = (".", "!", " again.", " this week.", " #photo", " right now.")


class Mention(NamedTuple):
    """A generated clause, with its aspect and polarity."""

    clause: str
    aspect: str
    polarity: str


def generate(directory: Path) -> Path:
    """Write the dataset into `directory` unless this revision is already there, and return `directory`."""
    revision_marker = directory / f".revision-{REVISION}"
    if not all(path.exists() for path in (revision_marker, *(directory / f"{split}.csv" for split in SIZES))):
        from skimage import data

        photos = {name: Image.fromarray(getattr(data, name)()).convert("RGB") for name in SUBJECTS}
        (directory / "images").mkdir(parents=True, exist_ok=True)
        for split, size in SIZES.items():
            _write_split(directory, split, size, photos)
        write_text(revision_marker, "")
    return directory


def _write_split(directory: Path, split: str, size: int, photos: dict[str, Image.Image]) -> None:
    rng = Random(split)
    rows = [["text", "image", "aspect", "polarity", "mismatched"]]
    for index in range(size):
        topic, other_topic = rng.sample(list(SUBJECTS), 2)
        mismatched = index < MISMATCHED_FRACTION * size
        image_name = f"{split}{index}.jpg"
        subject = _sample_mention(rng.choice(SUBJECTS[topic]), rng.random() < NO_OPINION_FRACTION, rng)
        tint = TINTS[rng.choice(POLARITIES) if mismatched else subject.polarity]
        image = _crop_photo(photos[other_topic if mismatched else topic], rng)
        Image.blend(image, Image.new("RGB", image.size, tint), TINT_STRENGTH).save(directory / "images" / image_name)
        mentions = [subject]
        if rng.random() < ASIDE_FRACTION:
            mentions.insert(rng.randrange(2), _sample_mention(rng.choice(ASIDES), False, rng))
        text = rng.choice(OPENINGS) + " and ".join(mention.clause for mention in mentions) + rng.choice(CLOSINGS)
        rows += [[text, image_name, mention.aspect, mention.polarity, str(mismatched).lower()] for mention in mentions]
    with (
        write_atomically(directory / f"{split}.csv") as temp_path,
        temp_path.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows(rows)


def _sample_mention(term: str, omit_opinion: bool, rng: Random) -> Mention:
    polarity = rng.choice(POLARITIES)
    phrase = term
    if rng.random() < QUALIFIED_FRACTION:
        phrase = f"{rng.choice(QUALIFIERS)} {term}"
    opinion = rng.choice(AMBIGUOUS_OPINIONS if rng.random() < AMBIGUOUS_FRACTION else OPINIONS[polarity])
    clause = f"the {phrase} looked {'like this' if omit_opinion else opinion}"
    return Mention(clause, rng.choice([term, phrase]), polarity)


def _crop_photo(photo: Image.Image, rng: Random) -> Image.Image:
    width, height = (length * rng.uniform(0.7, 1) for length in photo.size)
    left = rng.uniform(0, photo.width - width)
    top = rng.uniform(0, photo.height - height)
    return photo.resize((256, round(256 * height / width)), box=(left, top, left + width, top + height))
