"""Progress on standard error: a bar on a terminal, and plain lines in a job's log."""

from time import monotonic
from typing import Self

from rich import filesize, progress
from rich.console import Console
from rich.table import Column

from trials.logs import logger

LOG_INTERVAL_SECONDS = 30


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or the plural of `noun`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_duration(seconds: float) -> str:
    """Return `seconds` in the unit that suits their size."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_size(byte_count: int) -> str:
    """Return `byte_count` in the decimal unit that suits its size."""
    return filesize.decimal(byte_count)


class Progress:
    """A context manager that shows how far one stage is."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        text = progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        columns = (progress.BarColumn(20), progress.TaskProgressColumn(), progress.TimeRemainingColumn(), text)
        self._bar = progress.Progress(
            *columns,
            console=console,
            transient=True,
            expand=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("", total=1)
        self._start_time = monotonic()
        self._last_log_time = self._start_time
        self._first_report: tuple[float, float] | None = None

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    @property
    def elapsed_seconds(self) -> float:
        return monotonic() - self._start_time

    def update(self, fraction: float, text: str) -> None:
        """Move the bar to `fraction`. Without a terminal, log `text` if the last line is old enough."""
        self._first_report = self._first_report or (monotonic(), fraction)
        self._bar.update(self._task, completed=fraction, description=text)
        if self._bar.disable and monotonic() - self._last_log_time >= LOG_INTERVAL_SECONDS:
            self.log(fraction, text)

    def log(self, fraction: float, text: str) -> None:
        """Log `text` now, with an estimate of the remaining time."""
        now = monotonic()
        self._last_log_time = now
        self._bar.update(self._task, completed=fraction)
        # The estimate counts from the first report, since start-up and resumed work would distort it.
        first_time, first_fraction = self._first_report or (now, fraction)
        if now - first_time >= LOG_INTERVAL_SECONDS / 2 and first_fraction < fraction < 1:
            remaining_seconds = (now - first_time) * (1 - fraction) / (fraction - first_fraction)
            text += f" (about {format_duration(remaining_seconds)} left)"
        logger.info(text)
