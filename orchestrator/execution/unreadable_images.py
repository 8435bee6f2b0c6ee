"""The list of images that could not be used."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from orchestrator.store.csv_files import write_csv
from orchestrator.store.directory import Store
from trials.cells.cell import DATASET, Cell, Feature
from trials.data.dataset import SPLITS
from trials.data.images import MISSING
from trials.errors import InputError
from trials.features.cache import find_image_problems
from trials.logs import logger


class UnusableImage(NamedTuple):
    """A row of `unreadable_images.csv`."""

    dataset: str
    image: str
    cause: str


def report_unreadable(store: Store, cells_to_train: Sequence[Cell] = ()) -> None:
    """Rewrite `unreadable_images.csv` for all tables. Raise if a cell to train would lack most of a split's images."""
    import pandas as pd  # slow to import, and a dry run does not need it

    cells = [*(stored.cell for stored in store.list_table_cells()), *cells_to_train]
    unusable_images = dict.fromkeys(_find_unusable_images(store, cells, require_majority=False))
    path = store.out / "unreadable_images.csv"
    if not unusable_images:
        path.unlink(missing_ok=True)
        return
    write_csv(pd.DataFrame(list(unusable_images)), path)
    _find_unusable_images(store, cells_to_train, require_majority=True)
    logger.warning(
        f"Note: {len(unusable_images):,} images are missing or unreadable. "
        f"They get zeros and the highest noise. See {path}"
    )


def _find_unusable_images(store: Store, cells: Iterable[Cell], require_majority: bool) -> list[UnusableImage]:
    unusable_images = []
    for (name, corpus_id, split), features in _group_image_features(cells).items():
        corpus = store.workspace.read_corpus(corpus_id)
        if split not in corpus.splits:
            continue
        image_names = list(filter(None, corpus.list_image_names([split])))
        image_digests = corpus.sources.get("image", {})
        problems = find_image_problems(corpus.splits[split], features.values(), corpus, store.workspace.cache)
        causes = {image: problems.get(image) if image in image_digests else MISSING for image in image_names}
        split_images = [UnusableImage(name, image, cause) for image, cause in causes.items() if cause]
        if require_majority and 2 * len(split_images) > len(image_names):
            raise InputError(
                f"{len(split_images):,} of the {len(image_names):,} images of the {split} split of {name} "
                f"cannot be read, such as {split_images[0].image}: {split_images[0].cause}"
            )
        unusable_images += split_images
    return unusable_images


def _group_image_features(cells: Iterable[Cell]) -> dict[tuple[str, str, str], dict[str, Feature]]:
    """For each dataset's name, corpus and split, collect the features that open its images."""
    features_by_split: dict[tuple[str, str, str], dict[str, Feature]] = defaultdict(dict)
    for cell in {cell.group: cell for cell in cells if cell.data.images}.values():
        for role, corpus_id in cell.corpora.items():
            name = cell.dataset if role == DATASET else f"extras.{role}"
            for split in SPLITS if role == DATASET else ["train"]:
                features = cell.list_features() if (role, split) == (DATASET, "train") else cell.features.values()
                for feature in (feature for feature in features if "image" in feature.reads):
                    features_by_split[name, corpus_id, split][feature.id] = feature
    return features_by_split
