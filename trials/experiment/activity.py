"""What a running cell shows: a lock that `status` probes, and a line of its log for each turn."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from trials.cells.records import TurnRecord
from trials.experiment.workspace import CellFiles

LOCK_TIMEOUT_SECONDS = 2


@contextmanager
def mark_running(files: CellFiles) -> Iterator[None]:
    """Hold the lock of a cell, which the system releases however this process ends.

    The lock excludes nobody, since a lost worker that still holds it must not block the retry.
    """
    with ExitStack() as stack:
        with suppress(Timeout):
            stack.enter_context(FileLock(files.lock, timeout=LOCK_TIMEOUT_SECONDS))
        yield


def is_running(files: CellFiles) -> bool:
    """Return whether a process holds the lock of a cell."""
    if not files.lock.exists():
        return False
    try:
        with FileLock(files.lock, timeout=0):
            return False
    except OSError as error:  # a `Timeout`, or a read-only directory
        return isinstance(error, Timeout)


def format_turn(turn: TurnRecord) -> str:
    """Return the line that reports a turn's loss and dev score."""
    return f"turn {turn.turn}, step {turn.step}: loss {turn.loss:.4g}, dev {turn.dev_score:.1f}"
