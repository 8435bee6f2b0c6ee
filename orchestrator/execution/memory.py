"""Keeps Ray Tune alive when Ray's memory monitor kills one of its trials.

Tune knows two kinds of failure, a lost actor and a failed task, and ends the whole experiment on any other. It has no
public hook there, so this wraps a private method. `pyproject.toml` caps Ray's version, and a test exercises the wrap.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import OutOfMemoryError, RayActorError


@contextmanager
def handle_memory_kills() -> Iterator[None]:
    """Make Tune treat an out-of-memory kill as a lost actor inside this block."""
    original_method = RayActorManager._actor_task_failed

    def handle_task_failure(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if isinstance(exception, OutOfMemoryError):
            exception = RayActorError(error_msg=str(exception))
        original_method(manager, tracked_actor_task, exception)

    RayActorManager._actor_task_failed = handle_task_failure
    try:
        yield
    finally:
        RayActorManager._actor_task_failed = original_method
