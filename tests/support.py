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
from cudart_py import CudaError, DeviceAllocation, Module
from kernels_cu import ROOT

CHECKOUT = Path(__file__).parents[1]
CANARY = 0xCAFEF00DDEADBEEF


def to_device(array, dtype=BF):
    return DeviceAllocation.from_host(dtype, np.ascontiguousarray(array))


def canaries(count):
    return to_device(np.full(count, CANARY, np.uint64))


class Fenced:
    """A slice at an odd element, with canaries around it that reading it checks."""

    def __init__(self, array):
        fence = np.full(3, CANARY, np.uint64)
        self._whole = to_device(np.concatenate([fence, np.ravel(array), fence]))
        self.slice = self._whole[3:-3]

    @classmethod
    def blank(cls, count):
        return cls(np.full(count, CANARY, np.uint64))

    def read(self):
        words = self._whole.to_numpy()
        assert [*words[:3], *words[-3:]] == [CANARY] * 6
        return words[3:-3]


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
