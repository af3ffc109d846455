"""CUDA C++ that is compiled on first use, in place of Rust's kernel macros."""

from cudart_py._errors import CompileError
from cudart_py.execution import ptr
from cudart_py.nvrtc._module import Module

__all__ = ["CompileError", "Module", "ptr"]
