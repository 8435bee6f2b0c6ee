"""The node and the devices that Ray assigned to this worker."""

import socket
from typing import Any

import ray
import torch

from trials.networks import gpu
from trials.networks.hardware import configure_allocator, get_device_name
from trials.plugins.plugin import Plugin


def acquire_device(cpus: int, gpus: float) -> torch.device:
    """Set the thread count, and return the device that Ray assigned to this worker.

    A worker without an assigned GPU may still see every GPU, so `gpus` decides and visibility does not.
    """
    torch.set_num_threads(cpus)
    configure_allocator()
    if not gpus:
        return torch.device("cpu")
    try:
        return gpu.open_gpu(gpus)
    except gpu.UnusableGpuError as error:
        raise gpu.UnusableGpuError(f"{describe_worker()} cannot be used: {error}") from None


def probe_gpu(plugins: list[Plugin]) -> tuple[str, float]:
    """Open the assigned GPU as a trial would, and return its name and its megabytes."""
    for plugin in plugins:
        plugin.load()
    return get_device_name(acquire_device(1, 1)), gpu.get_gpu_megabytes()


def describe_worker() -> str:
    """Return this worker's GPUs and host name, for use in messages."""
    return "".join([*(f"GPU {gpu_id} of " for gpu_id in ray.get_gpu_ids()), socket.gethostname()])


def get_worker_placement() -> dict[str, Any]:
    """Return the ids of this worker's node, actor and GPUs."""
    context = ray.get_runtime_context()
    return {"node": context.get_node_id(), "actor": context.get_actor_id(), "gpus": list(map(str, ray.get_gpu_ids()))}
