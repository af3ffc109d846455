"""Keeps the books of a ``prove`` command: each job's folder, whether it is done, and its result."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from boojum_gpu.cli._job import Job, Outcome, Settings
from boojum_gpu.cli._outputs import OutputFolder, file_sha256
from boojum_gpu.cli._progress import WRITE
from boojum_gpu.cli._record import JobRecord
from boojum_gpu.cli._report import Report


class Ledger:
    """Publishes and reports the outcomes of jobs, each in its folder."""

    def __init__(self, places: Mapping[Job, Path], settings: Settings, report: Report) -> None:
        self.folders = {job: OutputFolder(path, settings.format) for job, path in places.items()}
        self._settings, self._report = settings, report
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

    def _wanted(self, job: Job) -> JobRecord | None:
        """Return what the job asks for, or None if one of its files cannot be read."""
        recipe, setup = job.recipe, job.recipe.path
        if not all(os.path.isfile(path) for path in (job.path, setup) if path):
            return None
        as_boojum, format, _ = self._settings
        record = JobRecord.asking_for(recipe, recipe.known_options(), as_boojum, format)
        with suppress(OSError):
            with self._hashing_a_setup:
                if setup and setup not in self._setup_digests:
                    self._setup_digests[setup] = file_sha256(setup)
            digest = file_sha256(job.path) if job.path else None
            return record.of_files(digest, self._setup_digests[setup] if setup else None)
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
