"""The logger of all progress messages and warnings, and the capture of a process's output in a file.

Users configure the logger as `logging.getLogger("mabsa")`.
"""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path


class _CurrentStderrHandler(logging.Handler):
    """Writes to whatever `sys.stderr` is at the time, which a progress bar or a notebook may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("mabsa")
logger.addHandler(_CurrentStderrHandler())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


@contextmanager
def capture_output(path: Path) -> Iterator[None]:
    """Append this process's standard output and error to `path`, and the traceback of any error of the block.

    The file descriptors are redirected too, for native code, child processes and existing logging handlers.
    """
    with ExitStack() as stack:
        log = stack.enter_context(path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace"))
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            original_descriptor = os.dup(descriptor)
            stack.callback(os.close, original_descriptor)
            stack.callback(os.dup2, original_descriptor, descriptor)
            stack.callback(stream.flush)
            os.dup2(log.fileno(), descriptor)
        stack.enter_context(redirect_stdout(log))
        stack.enter_context(redirect_stderr(log))
        try:
            yield
        except Exception:
            traceback.print_exc()
            raise
