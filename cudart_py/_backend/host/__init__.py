"""The ``host`` back end: runs the same CUDA C++ on the CPU, and checks it while it does."""

from cudart_py._backend.host.backend import HostBackend

__all__ = ["HostBackend"]
