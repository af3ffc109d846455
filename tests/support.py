"""Helpers that several test files share."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu import BF
from boojum_gpu._device.layouts import is_vectorized
from cudart_py import CudaError, DeviceAllocation, Module, u8
from kernels_cu import ROOT

CHECKOUT = Path(__file__).parents[1]
CANARY = 0xCAFEF00DDEADBEEF


def to_device(array, dtype=BF):
    array = np.ascontiguousarray(array)
    is_column = is_vectorized(dtype) and array.ndim == 2  # a square one too, which is ambiguous
    return DeviceAllocation.from_host(dtype, array[None] if is_column else array)


def canaries(count):
    return to_device(np.full(count, CANARY, np.uint64))


class Fenced:
    """A slice at an odd element, with canaries around it that reading it checks."""

    def __init__(self, array, dtype=BF, margin=3):
        """``margin`` counts the array's items, so an extension value can start at an odd word."""
        flat = np.ravel(array)
        pattern = np.full(margin * flat.itemsize, CANARY, np.uint64)
        self._fence = pattern.view(np.uint8)[: margin * flat.itemsize]
        whole = np.concatenate([self._fence, flat.view(np.uint8), self._fence])
        self._whole, self._inside = to_device(whole, u8), slice(len(self._fence), -len(self._fence))
        self.slice = self._whole[self._inside].transmute(dtype)

    @classmethod
    def blank(cls, count, dtype=BF, margin=3):
        pattern = np.full(count * dtype.itemsize // 8 + 1, CANARY, np.uint64).view(np.uint8)
        return cls(pattern[: count * dtype.itemsize].view(dtype.numpy_dtype), dtype, margin)

    def read(self):
        whole, dtype = self._whole.to_numpy(), self.slice.dtype
        assert whole[: self._inside.start].tolist() == self._fence.tolist()
        assert whole[self._inside.stop :].tolist() == self._fence.tolist()
        inside = whole[self._inside].copy().view(dtype.numpy_dtype)
        return inside.reshape(dtype.host_shape(len(self.slice)))


def dirty_scratch(nbytes):
    """At an odd address, and full of what looks like finished work."""
    return to_device(np.resize(np.array([2, 0, 0, 0], np.uint8), nbytes + 1), u8)[1:]


def module_with_headers(source):
    return Module.from_source(source, include_dirs=[ROOT])


@contextmanager
def raises_code(code, match=None):
    with pytest.raises(CudaError, match=match) as caught:
        yield
    assert caught.value.code == code


def run_python(*args, **env):
    """A variable that is set to None is removed."""
    path = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    merged = {**os.environ, "PYTHONPATH": path, **env}
    environment = {name: str(value) for name, value in merged.items() if value is not None}
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


_PRELUDE = """
import gc, os, sys, threading, time
import numpy as np
from pytest import raises
from cudart_py import *
from tests.support import raises_code
"""


def run_script(script, **env):
    """Run in a new process, which must succeed and say nothing on stderr. Returns its output."""
    done = run_python("-c", _PRELUDE + textwrap.dedent(script), **env)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
