"""The Ray task of a rehearsal. Each has a new process, whose peak memory is therefore its own."""

from time import perf_counter
from typing import Any

import ray

from trials.plugins.plugin import Plugin, format_plugin_error
from trials.plugins.registry import Registry


@ray.remote(max_calls=1, max_retries=0)
def run_rehearsal(
    function_name: str, arguments: tuple[Any, ...], cpus: int, gpus: float, plugins: list[Plugin]
) -> tuple[Any, float]:
    """Call a function of `trials.experiment.rehearsal`. Return its result or error message, and the import time."""
    start_time = perf_counter()
    from actors.placement import acquire_device  # torch stays out of the driver
    from trials.experiment import rehearsal

    import_seconds = perf_counter() - start_time
    try:
        registry = Registry(plugins)
        return getattr(rehearsal, function_name)(*arguments, acquire_device(cpus, gpus), registry), import_seconds
    except Exception as error:
        return format_plugin_error(error, plugins), import_seconds
