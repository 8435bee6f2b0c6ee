"""The choice of device and precision, and the configuration of the memory allocator."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch


def get_default_device() -> torch.device:
    """Return the GPU if one is available, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def get_device_name(device: torch.device) -> str:
    """Return the GPU's model name, or a description of the CPU with its thread count."""
    return torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()}-thread CPU"


def choose_precision(requested: str, device: torch.device) -> str:
    """Resolve the precision `auto`: bfloat16 where the hardware supports it natively, and otherwise float32.

    Emulated bfloat16 would be slower than float32.
    """
    if requested != "auto":
        return requested
    if device.type == "cuda":
        has_native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bfloat16 = bool({"avx512_bf16", "amx_bf16"} & _read_cpu_flags())
    return "bfloat16" if has_native_bfloat16 else "float32"


@cache
def _read_cpu_flags() -> set[str]:
    """Read the instruction sets that Linux reports. Other systems compute in float32."""
    return set(Path("/proc/cpuinfo").read_text().split()) if platform.system() == "Linux" else set()


def use_precision(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    """Return a context that enables autocast for `bfloat16`, and disables it for any other `precision`."""
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")


def use_float32(tensor: torch.Tensor) -> AbstractContextManager[Any]:
    """Return a context that disables autocast on the device of `tensor`."""
    return use_precision(tensor.device, "float32")


def cast_to_autocast_dtype(tensor: torch.Tensor) -> torch.Tensor:
    """Cast a tensor as autocast would before a matrix product."""
    device_type = tensor.device.type
    is_enabled = not tensor.is_meta and torch.is_autocast_enabled(device_type)
    return tensor.to(torch.get_autocast_dtype(device_type)) if is_enabled else tensor


def configure_allocator() -> None:
    """Let glibc reuse freed tensors. By default it unmaps each one, so the next causes new page faults."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_max = -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.malloc_trim(0)  # release the memory that an earlier cell of this process freed
