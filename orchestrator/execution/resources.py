"""The resources of the cluster's nodes, and the part of a node that a trial or a feature actor reserves."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

from orchestrator.execution.cluster import is_attached
from orchestrator.execution.progress import format_count, format_duration
from orchestrator.planning.requirements import CellRequirements, ResourceRequest
from trials.errors import InputError
from trials.logs import logger
from trials.plugins.plugin import Plugin

GPU_FRACTIONS = (0.125, 0.25, 0.5, 1.0)
PROBE_GPU_FRACTION = 0.01
PROBE_TIMEOUT_SECONDS = 120
WAIT_NOTICE_SECONDS = 300
APPLE_GPU_PATTERN = re.compile(r"accelerator_type:M\d(-|$)")


class Node(NamedTuple):
    """A live Ray node and its resources."""

    id: str
    cpus: int
    gpus: float


@dataclass(frozen=True)
class Slot:
    """The resources of one trial or feature actor, and how many such slots the live nodes have."""

    cpus: int
    gpus: float
    count: int


@dataclass
class Hardware:
    """The live nodes of the cluster, and their GPUs."""

    nodes: list[Node]
    may_grow: bool = False  # nodes may join
    gpu_specs: dict[str, tuple[str, float]] = field(default_factory=dict)  # by node, its GPUs' name and megabytes

    def get_cell_slot(self, requirements: CellRequirements) -> Slot:
        """Return a cell's slot, with the smallest GPU fraction that fits its memory estimate on the smallest GPU."""
        min_megabytes = min((megabytes for _, megabytes in self.gpu_specs.values()), default=0)
        sufficient = (fraction for fraction in GPU_FRACTIONS if fraction * min_megabytes >= requirements.gpu_megabytes)
        return self.get_slot(requirements.resources, next(sufficient, 1.0))

    def get_slot(self, request: ResourceRequest, gpu_fraction: float | None = None) -> Slot:
        """Return the slot for `request`. `gpu_fraction` overrides the profile's default, but not `request.gpus`.

        A slot does not depend on the amount of remaining work, because the thread count changes a CPU's rounding.
        """
        gpus = request.gpus
        if gpus is None:
            gpus = (gpu_fraction or request.profile_gpus) if any(node.gpus for node in self.nodes) else 0
        eligible_nodes = [node for node in self.nodes if node.cpus and node.gpus >= gpus]
        proportional_cpus = [int(node.cpus * gpus / node.gpus) if gpus else node.cpus for node in eligible_nodes]
        cpus = request.cpus or max(1, min([request.profile_cpus, *proportional_cpus]))
        count = sum(
            min(node.cpus // cpus, int(node.gpus) * int(1 / gpus) if gpus else node.cpus) for node in eligible_nodes
        )
        if count == 0:
            node_summary = "; ".join(f"{node.cpus} CPUs and {node.gpus:g} GPUs" for node in self.nodes)
            raise InputError(
                f"no node has the {cpus} CPUs and {gpus:g} GPUs of a trial (resources). The nodes have: {node_summary}"
            )
        return Slot(cpus, gpus, count)

    def describe(self) -> str:
        """Return a one-line summary of the GPUs and CPUs."""
        cpus = format_count(sum(node.cpus for node in self.nodes), "CPU")
        gpu_counts = Counter[tuple[str, float]]()
        for node in (node for node in self.nodes if node.id in self.gpu_specs):
            gpu_counts[self.gpu_specs[node.id]] += int(node.gpus)
        gpu_descriptions = [
            f"{count} × {name} ({megabytes / 1000:.0f} GB)" for (name, megabytes), count in gpu_counts.items()
        ]
        return ", ".join([*gpu_descriptions, cpus]) if gpu_descriptions else f"{cpus}, and no GPU in use"


def read_nodes(node_infos: Iterable[dict[str, Any]]) -> list[Node]:
    """Parse the live nodes of `ray.nodes()`. Apple's GPU, which Ray advertises and no model supports, is ignored."""
    nodes = []
    for node in (node for node in node_infos if node["Alive"]):
        resources = node["Resources"]
        gpus = 0 if any(map(APPLE_GPU_PATTERN.match, resources)) else resources.get("GPU", 0)
        nodes.append(Node(node["NodeID"], int(resources.get("CPU", 0)), gpus))
    return nodes


def find_hardware(requests: Iterable[ResourceRequest], plugins: list[Plugin]) -> Hardware:
    """Wait until the cluster has resources for a trial, probe a GPU of each node, and return the hardware."""
    import ray

    requests = list(requests)
    if any((request.gpus or 0) > 1 for request in requests):
        raise InputError("resources.gpus cannot exceed 1: a trial trains on one device")
    if is_attached():
        _wait_for_resources(requests)
    hardware = Hardware(read_nodes(ray.nodes()), may_grow=is_attached())
    if any(request.gpus != 0 for request in requests):
        hardware.gpu_specs = _probe_gpus([node for node in hardware.nodes if node.gpus], plugins)
    logger.info(f"Devices: {hardware.describe()}")
    return hardware


def _build_resource_bundle(requests: list[ResourceRequest]) -> dict[str, float]:
    """Return the resources to wait for.

    They include a GPU if a request has one. A request without `gpus` has one if the cluster has or can add a GPU, or
    if it has no CPUs yet and can add none.
    """
    import ray
    from ray._private.state import state

    nodes = read_nodes(ray.nodes())
    max_resources = state.get_max_resources_from_cluster_config() or {}
    has_gpus = max_resources.get("GPU") or any(node.gpus for node in nodes)
    has_no_cpus = not max_resources.get("CPU") and not any(node.cpus for node in nodes)
    default_gpus = GPU_FRACTIONS[0] if has_gpus or has_no_cpus else 0
    gpus = max(default_gpus if request.gpus is None else request.gpus for request in requests)
    return {"CPU": 1, "GPU": gpus} if gpus else {"CPU": 1}


def _wait_for_resources(requests: list[ResourceRequest]) -> None:
    """Block until a placement group can be scheduled. While it is pending, an autoscaler sees it as demand."""
    from ray.util import placement_group, remove_placement_group

    start_time = monotonic()
    last_notice_time = -float("inf")
    while True:
        bundle = _build_resource_bundle(requests)
        group = placement_group([bundle])
        try:
            while _build_resource_bundle(requests) == bundle:
                if group.wait(3):
                    return
                if monotonic() - last_notice_time > WAIT_NOTICE_SECONDS:
                    last_notice_time = monotonic()
                    resource_name = "a GPU" if "GPU" in bundle else "a CPU"
                    hint = " With resources.gpus=0 the sweep runs on CPUs." if "GPU" in bundle else ""
                    elapsed = format_duration(last_notice_time - start_time)
                    logger.info(f"Waiting for a node with {resource_name} free, for {elapsed} so far.{hint}")
        finally:
            remove_placement_group(group)


def _probe_gpus(nodes: list[Node], plugins: list[Plugin]) -> dict[str, tuple[str, float]]:
    """Return the GPU name and megabytes by node id. A node without a free GPU is left for its trials to check."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    @ray.remote(num_cpus=0, num_gpus=PROBE_GPU_FRACTION, max_calls=1)
    def probe() -> tuple[str, float]:
        from actors.placement import probe_gpu  # torch stays out of the driver

        return probe_gpu(plugins)

    node_ids_by_future = {
        probe.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, False)).remote(): node.id
        for node in nodes
    }
    if not node_ids_by_future:
        return {}
    ray.wait(list(node_ids_by_future))
    ready, timed_out = ray.wait(
        list(node_ids_by_future), num_returns=len(node_ids_by_future), timeout=PROBE_TIMEOUT_SECONDS
    )
    for future in timed_out:
        ray.cancel(future)
    try:
        return {node_ids_by_future[future]: ray.get(future) for future in ready}
    except ray.exceptions.RayTaskError as error:
        raise InputError(f"{error.cause}. With resources.gpus=0 the sweep runs on CPUs.") from None
