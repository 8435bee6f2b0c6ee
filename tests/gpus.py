"""A plug-in that mocks 16 GB GPUs with logical ones, and a model that raises GPU errors."""

import os
import pathlib

import ray
import torch

import mabsa
from actors import trainable
from trials.models.memnet import MemNet
from trials.networks import cuda_graphs, gpu

trainable.QUARANTINE_SECONDS = 25


def open_logical_gpu(fraction):
    global gpu_fraction
    gpu_fraction = fraction
    if ray.get_gpu_ids() == [int(os.environ.get("BROKEN_GPU", -1))] and ray.get_runtime_context().get_actor_id():
        raise gpu.UnusableGpuError("CUDA error: uncorrectable ECC error encountered")
    return torch.device("cpu")


gpu.open_gpu = open_logical_gpu
gpu.get_gpu_megabytes = lambda: 16_000


@mabsa.model("faulty", like="memnet")
class Faulty(MemNet):
    """Seed 1 needs half a GPU, seed 2 raises one CUDA error, and seed 3 always does."""

    def before_training(self, stage):
        with pathlib.Path(stage.workspace.out, f"tries{stage.cell.seed}").open("a") as log:
            print(os.getpid(), file=log)
        if stage.cell.seed == 1 and gpu_fraction < 0.5:
            raise torch.OutOfMemoryError("CUDA out of memory")
        if stage.cell.seed == 3 or (stage.cell.seed == 2 and cuda_graphs.allowed.get()):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
