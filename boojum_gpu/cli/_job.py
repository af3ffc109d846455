"""What goes to a worker, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from boojum_gpu.cli._recipe import Recipe
from boojum_gpu.cli._record import Format, JobRecord


class Settings(NamedTuple):
    """What holds for all jobs of a command."""

    as_boojum: bool = False
    format: Format = "json"
    memory_limit: int | None = None


class Job(NamedTuple):
    """A witness to prove with the recipe's setup, or a circuit if the recipe names no file."""

    path: Path | None  # None for the built-in example
    recipe: Recipe


# Gives the content of one of a job's files, wherever the worker is, or raises ValueError.
Fetch = Callable[[Path], bytes]


class Content(NamedTuple):
    """The bytes of a job's own file, and their digest, which another thread is computing."""

    data: memoryview
    sha256: Future[str]


class Outcome(NamedTuple):
    """The result of a job: an error, or the files to write."""

    job: Job
    error: str = ""
    times_ms: Mapping[str, float] = {}
    record: JobRecord | None = None
    files: Mapping[str, bytes] = {}
    facts: Mapping[str, Any] = {}  # about the proof, for the report
