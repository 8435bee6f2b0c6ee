"""The kernels of a GPU's training step and the bytes that they move, counted on a CPU. It is a proxy, not a timing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor import config as inductor_config
from torch._inductor.output_code import CompiledFxGraph
from torch._inductor.scheduler import NopKernelSchedulerNode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.random_models import create_random_model, create_random_posts
from orchestrator.settings.catalog import load_recipes
from trials.cells.settings import TrainingConfig
from trials.networks.transformer import Attention
from trials.training.fused_update import WeightCopies
from trials.training.trainer import Trainer

MODEL_NAMES = ("capbert", "vlp-mabsa")
PRODUCTS = (torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.bmm)
WITHOUT_KERNEL = ("empty", "_unsafe_view", "_local_scalar_dense", "_record_function")


class KernelCounter(TorchDispatchMode):
    """Lists the bytes that each kernel reads and writes. An eager operation counts as one kernel."""

    def __init__(self) -> None:
        super().__init__()
        self.kernel_bytes: list[int] = []
        self.is_in_graph = False  # a compiled graph reports its own kernels

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if function.overloadpacket in PRODUCTS:  # their values do not matter, and few CPUs multiply bfloat16 quickly
            left, right = arguments[-2:]
            output = options.get("out", left.new_empty(*left.shape[:-1], right.shape[-1])).zero_()
        else:
            output = function(*arguments, **options)
        has_kernel = not function.is_view and not any(name in function.name() for name in WITHOUT_KERNEL)
        if has_kernel and not self.is_in_graph:
            pairs = zip(function._schema.arguments, arguments)
            written = [value for argument, value in pairs if argument.is_write] or output
            tensors = filter(torch.is_tensor, tree_leaves((arguments, written)))
            self.kernel_bytes.append(sum(min(tensor.nbytes, tensor.untyped_storage().nbytes()) for tensor in tensors))
        return output


@contextmanager
def count_generated_kernels(counter: KernelCounter) -> Iterator[None]:
    """Make each call of a compiled graph add its kernels, as the compiler has fused them, to `counter`."""
    last_compiled: list[int] = []
    bytes_by_graph: dict[int, list[int]] = {}
    call_graph = CompiledFxGraph.__call__

    def record_nodes(nodes: list[Any]) -> list[Any]:
        kernels = (node for node in nodes if not isinstance(node, NopKernelSchedulerNode))
        last_compiled[:] = filter(None, (node.get_read_write_buffers_sizes() for node in kernels))
        return nodes

    def call_and_count(graph: CompiledFxGraph, inputs: Any) -> Any:
        counter.kernel_bytes += bytes_by_graph.setdefault(id(graph), list(last_compiled))
        with patch.object(counter, "is_in_graph", True):
            return call_graph(graph, inputs)

    with ExitStack() as stack:
        stack.enter_context(inductor_config.patch(_post_fusion_custom_pass=record_nodes, force_disable_caches=True))
        stack.enter_context(patch.object(CompiledFxGraph, "__call__", call_and_count))
        yield


def count_step_kernels(temp_directory: Path) -> None:
    """Print the kernels and the gigabytes of a full-size step in bfloat16, with and without compilation."""
    counter = KernelCounter()
    with count_generated_kernels(counter):
        for name in MODEL_NAMES:
            posts = create_random_posts(name, 64, True, temp_directory)
            model = create_random_model(name, load_recipes()[name].tasks[-1], posts, True, temp_directory)
            settings = TrainingConfig.model_validate(load_recipes()[name].train | {"precision": "bfloat16"})
            for attention in (module for module in model.modules() if isinstance(module, Attention)):
                attention.inner_dropout.rate = 0  # a CPU's attention is then one kernel, as a GPU's is with dropout
            with patch.object(torch.Tensor, "is_cpu", property(lambda _: False)):  # blocks take their GPU branches
                trainer = Trainer(model, posts, settings, seed=0)
                step = trainer.step
                step.copies = WeightCopies(model)
                inputs = step.build_inputs(trainer.sampler.draw())
                for label, function in (("eager", step.run_on_device), ("compiled", step.run_compiled)):
                    with counter:
                        function(inputs)  # it creates the optimizer's state, or compiles
                        counter.kernel_bytes.clear()
                        function(inputs)
                    gigabytes = sum(counter.kernel_bytes) / 1e9
                    print(f"{name}, {label}: {len(counter.kernel_bytes):,} kernels, {gigabytes:.1f} GB", flush=True)
