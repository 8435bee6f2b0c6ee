"""The private names of Ray's that we use."""

import inspect

import pytest
import ray
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.air.execution._internal.tracked_actor import TrackedActor
from ray.air.execution._internal.tracked_actor_task import TrackedActorTask
from ray.air.execution.resources.fixed import FixedResourceManager
from ray.exceptions import OutOfMemoryError, RayActorError

from orchestrator.execution.memory import handle_memory_kills


def test_tune_takes_a_memory_kill_for_a_lost_actor_only_with_the_patch():
    """If the first half fails, Tune has learned this itself and the patch can go."""
    errors = []
    manager = RayActorManager(FixedResourceManager({"CPU": 1}))
    task = TrackedActorTask(TrackedActor(1), on_error=lambda actor, error: errors.append(error))
    manager._cleanup_actor = lambda tracked_actor: None  # no process stands behind it
    with pytest.raises(RuntimeError, match="unexpected"):
        RayActorManager._actor_task_failed(manager, task, OutOfMemoryError("killed"))
    with handle_memory_kills():
        RayActorManager._actor_task_failed(manager, task, OutOfMemoryError("killed"))
    assert [type(error) for error in errors] == [RayActorError]


def test_ray_init_still_takes_a_nodes_address():
    assert '"_node_ip_address"' in inspect.getsource(inspect.unwrap(ray.init))


def test_ray_still_tells_what_an_autoscaler_can_add():
    from ray._private.state import state

    assert not inspect.signature(state.get_max_resources_from_cluster_config).parameters
