"""Rust's ``CudaResult<T>`` is here a ``T`` that is returned, or a ``CudaError`` that is raised."""

from cudart_py._errors import CudaError, CudaErrorCode

__all__ = ["CudaError", "CudaErrorCode"]
