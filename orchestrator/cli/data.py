"""Commands on datasets."""

from pathlib import Path

from orchestrator.cli.options import Classes, Columns, Format, Labels, Overrides, Overwrite, print_json


def noise(
    path: Path,
    /,
    *overrides: Overrides,
    out: Path,
    overwrite: Overwrite = False,
    features: Path | None = None,
    columns: Columns = None,
    format: Format = None,
) -> None:
    """Score how little each post's image has to do with its text, and print a summary and the noisiest posts.

    Parameters
    ----------
    path
        A dataset directory, or one file.
    overrides
        Settings such as task=masc, images=DIRECTORY or profile=quick.
    out
        The .csv, .tsv, .jsonl, .json or .parquet file to write. A sweep takes it as a noise file.
    features
        A feature cache to use and fill.
    """
    from orchestrator.workflows.noise import write_noise
    from orchestrator.workflows.noise_output import format_summary

    print(format_summary(write_noise(path, overrides, features, out, columns, overwrite, format)))


def check(
    path: Path,
    /,
    *,
    images: Path | None = None,
    columns: Columns = None,
    classes: Classes = None,
    labels: Labels = None,
    format: Format = None,
    json: bool = False,
) -> None:
    """Read a dataset directory or one file, and report its format, its counts and its irregular records.

    Parameters
    ----------
    path
        A dataset directory, or one file.
    images
        The directory of the images. The default is images/ beside the files.
    json
        Print JSON.
    """
    from orchestrator.cli import display
    from orchestrator.planning.datasets import open_dataset, parse_dataset_files

    files = parse_dataset_files(
        path=path, images=images, columns=columns, classes=classes, labels=labels, format=format
    )
    data_check = open_dataset(path.stem, files).audit.check()
    if json:
        print_json(data_check.model_dump())
    else:
        display.print_data_check(data_check)
        for oddity in data_check.oddities:
            print(f"{oddity.split}: {oddity.count:,} × {oddity.description} (first on line {oddity.first_line})")


def split(
    file: Path,
    /,
    *,
    to: Path,
    dev: float = 0.1,
    test: float = 0.1,
    seed: int = 1,
    images: Path | None = None,
    columns: Columns = None,
    classes: Classes = None,
    labels: Labels = None,
    format: Format = None,
) -> None:
    """Split a labelled file, stratified by class. Rows with the same text or image stay in one split.

    Parameters
    ----------
    file
        The posts, in any form.
    to
        The new dataset directory.
    dev
        The fraction for dev.
    test
        The fraction for test, or 0 where a test file exists already.
    seed
        Another seed gives another split.
    images
        The directory of the images. The default is images/ beside the file.
    """
    from orchestrator.planning.datasets import parse_dataset_files
    from orchestrator.workflows.split import split_file

    files = parse_dataset_files(
        path=file, images=images, columns=columns, classes=classes, labels=labels, format=format
    )
    split_file(files, to, dev, test, seed)
    check(to, classes=classes)


def fetch(name: str, /, *, to: Path | None = None, mirror: str | None = None, no_images: bool = False) -> None:
    """Download twitter2015 or twitter2017 from pinned sources. Run it again to resume.

    Parameters
    ----------
    name
        The dataset.
    to
        Its directory. The default, under MABSA_DATA or ~/.cache/mabsa, is where shipped sweeps look.
    mirror
        A server to use in place of GitHub's, with the same paths.
    no_images
        Fetch the text, captions and scores only.
    """
    from orchestrator.workflows.fetch import fetch_dataset

    fetch_dataset(name, to, mirror, images=not no_images)
