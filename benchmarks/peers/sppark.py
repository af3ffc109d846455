"""sppark's transform over BabyBear, through sppark.cu."""

import ctypes

from benchmarks.peers.libraries import STREAM, call, load, pointer, runtime


def prepare_ntt(values, log_n):
    """Return a callable that transforms the columns in place, from natural to bit-reversed order.

    Preparing overwrites ``values``.
    """
    graph = ctypes.c_void_p()
    shape = log_n, len(values) >> log_n
    call(load("sppark").capture_ntt, ctypes.byref(graph), pointer(values), *shape)
    return lambda: call(runtime().cudaGraphLaunch, graph, STREAM)
