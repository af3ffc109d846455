"""What one GPU does: it proves job after job, and reads ahead."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from boojum_gpu.cli._inputs import read_input, sha256
from boojum_gpu.cli._job import Content, Fetch, Job, Outcome, Prover, Steps
from boojum_gpu.cli._progress import Stages
from boojum_gpu.cli._read_ahead import ReadAhead
from boojum_gpu.installation import run_self_test
from cudart_py import CudaError, CudaErrorCode


@contextmanager
def _fetched(path: Path | None, fetch: Fetch) -> Iterator[Content]:
    data = b"" if path is None else fetch(path)
    with ThreadPoolExecutor(1) as hashing:  # which releases the GIL, and outlasts the proof
        yield Content(memoryview(data), hashing.submit(sha256, data))


class _Task:
    """A job under way. Once it has ended, it has an ``outcome``."""

    def __init__(self, job: Job, stages: Stages, steps: Steps) -> None:
        self._job, self._stages, self._steps = job, stages, steps
        self.key: Hashable = None
        self.outcome: Outcome | None = None

    def advance(self) -> None:
        """Run to the next pause."""
        if self.outcome:
            return
        job = self._job
        try:
            self.key = next(self._steps)
            return
        except StopIteration as end:
            outcome = end.value
        except ValueError as error:
            outcome = Outcome(job, str(error))
        except (CudaError, MemoryError) as error:
            if isinstance(error, CudaError) and error.code != CudaErrorCode.ErrorMemoryAllocation:
                raise
            cause = str(error) or "the host is out of memory"
            outcome = Outcome(job, f"{job.path}: {cause}" if job.path else cause)
        self._stages.stop()
        self.outcome = outcome._replace(times_ms=self._stages.times_ms)

    def finish(self) -> Outcome:
        while not self.outcome:
            self.advance()
        return self.outcome


def _finish_all(tasks: deque[_Task]) -> Iterator[Outcome]:
    while tasks:
        yield tasks.popleft().finish()


class Worker:
    """Proves jobs on the current device, in this process or as a Ray actor."""

    def __init__(self, prover: Prover) -> None:
        self._steps = prover.steps

    def ready(self) -> None:
        """Raise if this process cannot allocate, compile or launch."""
        run_self_test()

    def run(self, job: Job, fetch: Fetch, stages: Stages | None = None) -> Outcome:
        """Prove the job. A fault of its files is an outcome, and one of the device is raised.

        ``fetch`` is asked for the setup's file only if this worker does not have that setup.
        """
        stages = stages or Stages()
        steps = self._steps(job, _fetched(job.path, fetch), fetch, stages)
        return _Task(job, stages, steps).finish()

    def run_all(self, jobs: Sequence[Job]) -> Generator[Outcome, None, None]:
        """Do as ``run`` for this machine's files, and yield the outcomes in the jobs' order.

        The next proof is queued before one is collected, so the device goes on while that is
        encoded and written, and while later files are read.
        """
        tasks: deque[_Task] = deque()  # the first is on the device, and any others have failed
        with closing(ReadAhead(job.path for job in jobs if job.path)) as files:
            for job in jobs:
                stages = Stages(by_events=True)
                steps = self._steps(job, files.take(), read_input, stages)
                (task := _Task(job, stages, steps)).advance()
                if tasks and not task.outcome and task.key != tasks[0].key:
                    yield from _finish_all(tasks)  # since another setup may need its memory
                task.advance()
                if not task.outcome:
                    yield from _finish_all(tasks)
                tasks.append(task)
                if tasks[0].outcome:
                    yield from _finish_all(tasks)
            yield from _finish_all(tasks)
