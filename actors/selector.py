"""A trial's curriculum selector, as an actor of its own."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trials.curriculum.selector import Selector
from trials.curriculum.strategies import create_strategy
from trials.logs import capture_output
from trials.plugins.plugin import Plugin
from trials.plugins.registry import Registry


class SelectorActor(Selector):
    """A `Selector` that is initialized by `start`, so that its process can be created before its trial is known."""

    def start(self, plugins: list[Plugin], log_path: Path, strategy_name: str, *arguments: Any) -> None:
        """Initialize the selector with the strategy `strategy_name` and the other `arguments` of `Selector`.

        Until the actor is killed, what the strategy prints goes to `log_path`.
        """
        self.exit_stack = ExitStack()
        self.exit_stack.enter_context(capture_output(log_path))
        super().__init__(create_strategy(strategy_name, Registry(plugins)), *arguments)

    def get_actor_id(self) -> str:
        """Return Ray's id of this actor."""
        return ray.get_runtime_context().get_actor_id()


# With no CPU of its own it can start while its trial holds them all.
_RemoteSelectorActor = ray.remote(num_cpus=0)(SelectorActor)
_prestarted_actors: list[Any] = []
"""The actor of this worker's next trial. Its process takes a second to start, so it does that during this one."""


def _create_actor() -> Any:
    same_node = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return _RemoteSelectorActor.options(scheduling_strategy=same_node).remote()


class RemoteSelector:
    """A proxy with the methods of `Selector`, for an actor on the caller's node."""

    def __init__(self, plugins: list[Plugin], *arguments: Any) -> None:
        self.actor = _prestarted_actors.pop() if _prestarted_actors else _create_actor()
        _prestarted_actors.append(_create_actor())
        self.start_future = self.actor.start.remote(plugins, *arguments)  # it runs while the trial loads its model

    def __getattr__(self, method_name: str) -> Any:
        def call_method(*arguments: Any) -> Any:
            try:
                return ray.get([self.start_future, getattr(self.actor, method_name).remote(*arguments)])[1]
            except RayTaskError as error:  # an error in the strategy, which a retry would only repeat
                raise error.cause from None

        return call_method

    def close(self) -> None:
        """Kill the actor."""
        ray.kill(self.actor)
