"""Launching kernels and host functions."""

from cudart_py._core.attributes import CudaLaunchAttribute
from cudart_py.execution._config import CudaLaunchConfig, CudaLaunchConfigBuilder
from cudart_py.execution._host_fn import HostFn, launch_host_fn
from cudart_py.execution._kernel import KernelFunction
from cudart_py.execution._params import ptr
from cudart_py.execution._recording import Recording
from cudart_py.sys import Dim3

__all__ = [
    "CudaLaunchAttribute",
    "CudaLaunchConfig",
    "CudaLaunchConfigBuilder",
    "Dim3",
    "HostFn",
    "KernelFunction",
    "Recording",
    "launch_host_fn",
    "ptr",
]
