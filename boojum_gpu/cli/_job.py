"""What goes to a worker, and what comes back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

from boojum_gpu.cli._progress import Stages
from boojum_gpu.cli._record import Record


class Job(NamedTuple):
    """A file to prove. Jobs with equal recipes share a setup, from the recipe's ``path``."""

    path: Path | None  # None for the built-in example
    recipe: Any
    details: Any = None  # all else that its prover needs to know of this one job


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
    record: Record | None = None
    files: Mapping[str, bytes] = {}
    facts: Mapping[str, Any] = {}  # about the proof, for the report


Steps: TypeAlias = Generator[Hashable, None, Outcome]


class Prover(ABC):
    """A proof system with the options of one command. Each Ray worker gets a copy."""

    STAGES: ClassVar[int]  # about so many, from reading to writing
    outputs: tuple[str, ...]  # the names of the files that a job may write

    @abstractmethod
    def wanted(self, job: Job, digest: Callable[[Path], str]) -> Record:
        """Return what the job asks for. ``digest`` gives the SHA-256 of a file."""

    @abstractmethod
    def steps(
        self, job: Job, file: AbstractContextManager[Content], fetch: Fetch, stages: Stages
    ) -> Steps:
        """Prove the job. Yield what names its setup before that is made, and so may need memory.

        Yield again once the proof is queued, if the next may then be queued behind it.
        """

    @staticmethod
    @abstractmethod
    def describe(facts: Mapping[str, Any]) -> str:
        """Return the lines that give an outcome's facts to people."""
