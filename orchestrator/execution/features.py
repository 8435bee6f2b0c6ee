"""The feature stage: Ray Data distributes the missing cache entries to a pool of actors."""

import logging
import pickle
from collections import Counter
from collections.abc import Iterator
from typing import Any

from orchestrator.execution.progress import Progress, format_duration
from orchestrator.execution.resources import Hardware, Slot
from trials.errors import InputError
from trials.features.pending import Pending
from trials.logs import logger
from trials.plugins.plugin import Plugin

Row = dict[str, Any]


def compute_features(pending: Pending, hardware: Hardware, slot: Slot, plugins: list[Plugin]) -> Counter[str]:
    """Compute what is pending, and return how many entries each actor computed."""
    from actors.features import FeatureWorker

    entry_counts: Counter[str] = Counter()
    total_count = len(pending)
    logger.info(f"Computing {total_count:,} features")
    with Progress() as progress:
        for chunks in pending.group_by_depth():
            rows = [{"chunk": pickle.dumps(chunk)} for chunk in chunks]
            for row in map_on_actor_pool(FeatureWorker, (slot.cpus, slot.gpus, plugins), rows, hardware, slot):
                if row["error"]:
                    raise InputError(row["error"])
                entry_counts[row["place"]] += int(row["entries"])
                progress.update(
                    entry_counts.total() / total_count, f"Features: {entry_counts.total():,} of {total_count:,}"
                )
    logger.info(f"Computed {entry_counts.total():,} features in {format_duration(progress.elapsed_seconds)}")
    return entry_counts


def map_on_actor_pool(
    worker: type, arguments: tuple[Any, ...], rows: list[Row], hardware: Hardware, slot: Slot, in_order: bool = False
) -> Iterator[Row]:
    """Yield each row's result as soon as it is ready. The pool grows onto nodes that join."""
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.wait_for_min_actors_s = -1  # on a busy cluster, wait without a timeout
    context.execution_options.preserve_order = in_order
    initial_size = min(slot.count, len(rows))
    pool_sizes = {"size": initial_size}
    if hardware.may_grow:
        pool_sizes = {"min_size": 1, "initial_size": initial_size, "max_size": len(rows)}
    results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
        worker,
        fn_constructor_args=arguments,
        compute=ray.data.ActorPoolStrategy(**pool_sizes, max_tasks_in_flight_per_actor=2),
        num_cpus=slot.cpus,
        num_gpus=slot.gpus,
    )
    for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        yield from batch.to_pylist()
