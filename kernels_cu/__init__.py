"""The CUDA C++ sources. Their includes are relative to ``ROOT``."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent
