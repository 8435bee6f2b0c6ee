"""GPU initialisation, and the classification of CUDA errors."""

import re

import torch

from trials.errors import InputError

CONTEXT_MEGABYTES = 700  # the GPU memory that a process holds before its first tensor
_CUDA_ERROR = re.compile(r"CUDA error|CUDA driver error|CUDNN_STATUS|CUBLAS_STATUS|cuDNN error")
_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC_FAILED|ALLOCATION_FAILED")


class UnusableGpuError(InputError):
    """torch cannot compute on a GPU that it was granted."""


def open_gpu(memory_fraction: float) -> torch.device:
    """Test the GPU with one operation, and limit this process to `memory_fraction` of its memory."""
    if not torch.backends.cuda.is_built():
        raise UnusableGpuError(f"torch {torch.__version__} is a CPU build. Install a CUDA build from pytorch.org")
    try:
        float((torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")).sum())
    except (RuntimeError, AssertionError) as error:
        if is_out_of_memory(error):
            raise
        raise UnusableGpuError(describe_gpu_error(str(error))) from error
    tensor_fraction = memory_fraction - CONTEXT_MEGABYTES / get_gpu_megabytes()
    torch.cuda.set_per_process_memory_fraction(
        1.0 if memory_fraction == 1 else max(tensor_fraction, memory_fraction / 2)
    )
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would build a plan for each new shape
    return torch.device("cuda")


def describe_gpu_error(message: str) -> str:
    """Return the first sentence of a CUDA error `message`, with advice on how to fix it."""
    torch_version = f"torch {torch.__version__}"
    if "no kernel image" in message:
        advice = f"{torch_version} has no code for this card. Install a build for an older CUDA, from pytorch.org"
    elif "driver" in message.lower():
        advice = (
            f"{torch_version} needs a driver for CUDA {torch.version.cuda}. "
            "Update it, or install a build for an older CUDA"
        )
    else:
        advice = "Check the card with nvidia-smi, or hide it from Ray with CUDA_VISIBLE_DEVICES"
    return f"{get_first_sentence(message)}. {advice}"


def get_first_sentence(message: str) -> str:
    """Return the first sentence of the first line of `message`, without its full stop."""
    return message.strip().partition("\n")[0].partition(". ")[0].rstrip(".")


def get_gpu_megabytes() -> float:
    """Return the total memory of the current GPU."""
    return torch.cuda.get_device_properties().total_memory / 1e6


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` reports a failed GPU memory allocation."""
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return is_cuda_error(error) and bool(_OUT_OF_MEMORY.search(str(error)))


def is_cuda_error(error: BaseException) -> bool:
    """Return whether `error` comes from CUDA. After most of these, the GPU is unusable in this process."""
    return isinstance(error, RuntimeError) and bool(_CUDA_ERROR.search(str(error)))
