"""Finds and loads the peers' libraries, and the CUDA runtime that they share."""

import ctypes
import functools
import os
from pathlib import Path

FOLDER = Path(os.environ.get("BOOJUM_PEERS", Path(__file__).parents[2] / "build" / "peers"))
RUNTIME = FOLDER / "libcudart.so.13"
# cudaStreamLegacy, which is our default stream. To SP1, 0 would mean a stream of the thread's own.
STREAM = ctypes.c_void_p(1)


def path_of(peer):
    return FOLDER / f"lib{peer.lower()}.so"


@functools.cache
def load(peer):
    runtime()  # then the loader need not search for it
    return ctypes.CDLL(str(path_of(peer).resolve()))


@functools.cache
def runtime():
    return ctypes.CDLL(str(RUNTIME.resolve()))


def pointer(values):
    return ctypes.c_void_p(values.as_ptr())


def call(function, *args):
    """Call a function that returns a ``cudaError_t``. Python's integers are passed as 32 bits."""
    if status := function(*args):
        raise RuntimeError(f"{function.__name__} failed with the status {status}")
