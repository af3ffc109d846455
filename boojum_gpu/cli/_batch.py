"""Proves a command's one job into its folder, or many jobs into a folder each."""

import errno
import os
import sys
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from boojum_gpu.cli._folders import require_writable
from boojum_gpu.cli._inputs import read_input
from boojum_gpu.cli._job import Job, Outcome, Prover
from boojum_gpu.cli._ledger import Ledger
from boojum_gpu.cli._progress import print_beside_bars, progress_bar, shown_stages
from boojum_gpu.cli._read_ahead import files_at_once
from boojum_gpu.cli._report import Report, describe, reporting
from boojum_gpu.cli._worker import Worker

_DISK_IS_FULL = errno.ENOSPC, errno.EDQUOT


def run_jobs(
    jobs: Sequence[Job], prover: Prover, out: Path, ray_address: str | None, as_json: bool
) -> int:
    """Prove and report them, and return the exit status."""
    require_writable(out, "Choose another --out")
    with reporting(as_json) as report:
        if ray_address is not None or len(jobs) > 1:
            return _prove_all(jobs, out, prover, ray_address, report)
        _prove_one(jobs[0], out, prover, report)
    return 0


def _prove_one(job: Job, out: Path, prover: Prover, report: Report) -> None:
    ledger = Ledger({job: out}, prover, report)
    with shown_stages(prover.STAGES, report.say) as stages:
        try:
            ledger.folders[job].check()
            outcome = Worker(prover).run(job, read_input, stages)
            if outcome.error:
                raise ValueError(outcome.error)
            ledger.publish(outcome)
        except BaseException as error:
            kept = ledger.describe_kept(job)
            message = ". ".join(filter(None, [describe(error), kept]))
            ledger.report("failed", Outcome(job, message, stages.times_ms))
            error.add_note(kept)
            raise
    report.say(prover.describe(outcome.facts))
    report.say(f"wrote {', '.join(reversed([*outcome.files]))} and job.json to {out}")


def _prove_all(
    jobs: Sequence[Job], out: Path, prover: Prover, ray_address: str | None, report: Report
) -> int:
    """Prove each job that is not done yet, and return the exit status.

    The status is 1 if a job has failed. A full disk ends the batch with ``OSError``.
    """
    ledger = Ledger(_places(jobs, out), prover, report)
    unfinished, counts = dict.fromkeys(jobs), Counter[str]()

    def settle(outcome: Outcome) -> None:
        counts[_settle(outcome, ledger)] += 1
        del unfinished[outcome.job]
        bar.update()

    try:
        with (
            progress_bar(len(jobs), "proof") as bar,
            closing(_outcomes(jobs, ledger, prover, ray_address)) as outcomes,
            ThreadPoolExecutor(1, "write") as writer,  # an interrupt lets it finish its folder
        ):
            writing: Future[None] | None = None
            for outcome in outcomes:
                if writing:
                    writing.result()
                writing = writer.submit(settle, outcome)
            if writing:
                writing.result()
    except BaseException as error:
        left = [*unfinished]
        for job in left:
            ledger.report("failed", Outcome(job, f"the batch has ended: {describe(error)}"))
        folders = map(ledger.folders.__getitem__, left)
        if old := sorted(folder.path for folder in folders if folder.describe_kept(None)):
            others = f" and {len(old) - 1} more folders" if len(old) > 1 else ""
            error.add_note(f"Earlier proofs, which may be stale, are kept in {old[0]}{others}")
        raise
    report.say(", ".join(f"{counts[r]} {r}" for r in ("proved", "already done", "failed")))
    return 1 if counts["failed"] else 0


def _outcomes(
    jobs: Sequence[Job], ledger: Ledger, prover: Prover, ray_address: str | None
) -> Generator[Outcome, None, None]:
    """Yield an outcome for each job. That of a job that is done has neither files nor an error."""
    waiting = []
    pool = ThreadPoolExecutor(files_at_once(), "check")
    try:
        for job, outcome in zip(jobs, pool.map(partial(_without_work, ledger), jobs), strict=True):
            if outcome is None:
                waiting.append(job)
            else:
                yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
    if ray_address is None or not waiting:
        yield from Worker(prover).run_all(waiting)
    else:
        from boojum_gpu.cli._fleet import prove_on_ray

        yield from prove_on_ray(waiting, prover, ray_address)


def _without_work(ledger: Ledger, job: Job) -> Outcome | None:
    """Return the outcome of a job that is done or whose folder is refused, and else None."""
    try:
        ledger.folders[job].check()
        return Outcome(job) if ledger.is_done(job) else None
    except (ValueError, OSError) as error:
        return Outcome(job, f"{job.path}: {error}")


def _settle(outcome: Outcome, ledger: Ledger) -> str:
    """Write and report the outcome, and return its result. Only a full disk raises."""
    job, message = outcome.job, outcome.error
    if not message and not outcome.files:
        ledger.report("already done", outcome)
        return "already done"
    if not message:
        try:
            ledger.publish(outcome)
            return "proved"
        except (ValueError, OSError) as error:
            if isinstance(error, OSError) and error.errno in _DISK_IS_FULL:
                raise
            message = f"{job.path}: {error}"
    message = ". ".join(filter(None, [message, ledger.describe_kept(job)]))
    print_beside_bars(f"boojum-gpu: error: {message}", sys.stderr)
    ledger.report("failed", Outcome(job, message, outcome.times_ms))
    return "failed"


def _places(jobs: Sequence[Job], out: Path) -> dict[Job, Path]:
    """Give each job its folder, and refuse two that would share one."""
    owners: dict[str, Job] = {}
    places = [out.joinpath(*name) for name in _names(jobs)]
    for job, place in zip(jobs, places, strict=True):
        key = os.path.realpath(place).casefold()  # some file systems ignore case
        if key in owners:
            raise ValueError(f"{owners[key].path} and {job.path} would both be written to {place}")
        owners[key] = job
    return dict(zip(jobs, places, strict=True))


def _names(jobs: Sequence[Job]) -> list[tuple[str, ...]]:
    """Name each job's folder after its file, and ``A/witness.bin`` after ``A``.

    Witnesses of one name also take as many of the folders above them as tell them apart.
    """
    trails: list[tuple[str, ...]] = []
    for path, recipe, _ in jobs:
        assert path is not None
        if not path.stem.strip("."):
            raise ValueError(f"{path} has no name that its folder could take")
        folders = Path(os.path.abspath(path)).parent.parts[1:] if recipe.path else ()
        trails.append(folders if folders and path.stem == "witness" else (*folders, path.stem))
    names = [trail[-1:] for trail in trails]
    while True:
        uses = Counter("/".join(name).casefold() for name in names)
        longer = [
            trail[-len(name) - 1 :] if uses["/".join(name).casefold()] > 1 else name
            for trail, name in zip(trails, names, strict=True)
        ]
        if longer == names:
            return names
        names = longer
