"""Keeps broken GPUs away from trials. Ray cannot be told to avoid a GPU, so an actor reserves it."""

from typing import Any

import ray

from orchestrator.execution.resources import PROBE_TIMEOUT_SECONDS, read_nodes
from trials.errors import InputError
from trials.logs import logger
from trials.plugins.plugin import Plugin


class GpuHolder:
    """An actor that reserves one GPU and tests it."""

    def probe(self, plugins: list[Plugin]) -> str:
        """Return why the assigned GPU is unusable, or an empty string if it works."""
        from actors.placement import probe_gpu  # torch stays out of the driver
        from trials.networks.gpu import UnusableGpuError

        try:
            probe_gpu(plugins)
        except UnusableGpuError as error:
            return str(error)
        return ""


class GpuQuarantine:
    """The actors that reserve broken GPUs. The reservations last as long as this object."""

    def __init__(self, plugins: list[Plugin]) -> None:
        self.plugins = plugins
        self.holders: list[Any] = []

    def isolate_broken_gpus(self) -> None:
        """Probe every free GPU, and keep those that fail reserved."""
        gpu_count = sum(int(node.gpus) for node in read_nodes(ray.nodes()))
        holder_class = ray.remote(num_cpus=0, num_gpus=1)(GpuHolder)
        actors = [holder_class.remote() for _ in range(gpu_count - len(self.holders))]
        futures = [actor.probe.remote(self.plugins) for actor in actors]
        ready, _ = ray.wait(futures, num_returns=len(futures), timeout=PROBE_TIMEOUT_SECONDS)
        for actor, future in zip(actors, futures):
            cause = ray.get(future) if future in ready else ""
            if cause:
                self.holders.append(actor)
                if len(self.holders) == gpu_count:
                    raise InputError(f"no GPU works any more: {cause}")
                logger.info(f"{cause}. The sweep goes on without it.")
            else:
                ray.kill(actor)
