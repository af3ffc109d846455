"""The CUDA C++ sources. Their includes are relative to ``ROOT``."""

from pathlib import Path

__all__ = ["ROOT"]

ROOT = Path(__file__).resolve().parent
