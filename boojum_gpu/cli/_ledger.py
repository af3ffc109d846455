"""Keeps the books of a ``prove`` command: each job's folder, whether it is done, and its result."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from boojum_gpu.cli._job import Job, Outcome, Prover
from boojum_gpu.cli._outputs import OutputFolder, file_sha256
from boojum_gpu.cli._progress import WRITE
from boojum_gpu.cli._record import Record
from boojum_gpu.cli._report import Report


class Ledger:
    """Publishes and reports the outcomes of jobs, each in its folder."""

    def __init__(self, places: Mapping[Job, Path], prover: Prover, report: Report) -> None:
        self.folders = {job: OutputFolder(path, prover.outputs) for job, path in places.items()}
        self._prover, self._report = prover, report
        self._setup_digests: dict[Path, str] = {}
        self._hashing_a_setup = threading.Lock()

    def is_done(self, job: Job) -> bool:
        """Tell whether the job's folder holds the outputs of exactly its files and options."""
        folder = self.folders[job]
        wanted = self._wanted(job) if folder.path.exists() else None
        return wanted is not None and folder.holds(wanted)

    def describe_kept(self, job: Job) -> str:
        """Return a note on the earlier proof for the message of a failed job, if there is one."""
        folder = self.folders[job]
        return folder.describe_kept(self._wanted(job) if folder.path.exists() else None)

    def _wanted(self, job: Job) -> Record | None:
        """Return what the job asks for, or None if one of its files cannot be read."""
        if not all(os.path.isfile(path) for path in (job.path, job.recipe.path) if path):
            return None

        def digest(path: Path) -> str:
            if path == job.path:
                return file_sha256(path)
            with self._hashing_a_setup:
                if path not in self._setup_digests:
                    self._setup_digests[path] = file_sha256(path)
                return self._setup_digests[path]

        with suppress(OSError):
            return self._prover.wanted(job, digest)
        return None

    def publish(self, outcome: Outcome) -> None:
        """Write the files of a job that has succeeded, and report it."""
        assert outcome.record is not None
        started, times = time.perf_counter(), {**outcome.times_ms}
        self.folders[outcome.job].publish(outcome.record, outcome.files)
        times[WRITE] += 1000 * (time.perf_counter() - started)
        self.report("proved", outcome._replace(times_ms=times))

    def report(self, result: str, outcome: Outcome) -> None:
        """Report a job's result, which is "proved", "already done" or "failed"."""
        job = outcome.job
        paths = {"input": job.path, "setup": job.recipe.path, "out": self.folders[job].path}
        self._report.result(result, paths, outcome.times_ms, outcome.error, outcome.facts)
