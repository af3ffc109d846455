"""Hands a batch's jobs to the workers that answer, whatever becomes of the others.

A call to a Ray actor waits for as long as that actor has no GPU. So a worker gets a job only
once it has reported ready, and no wait is for one particular worker.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from boojum_gpu.cli._job import Fetch, Job, Outcome

MAX_TRIES = 3
POLL_SECONDS = 10
MAX_POLLS_WITHOUT_A_WORKER = 12


@dataclass(eq=False)
class _Slot:
    """One GPU, and the actors that hold it in turn."""

    actor: Any
    call: Any  # the one that is under way, or None if the actor is idle
    job: Job | None = None  # of that call; None while the actor starts
    recipe: object = None  # of the latest job, whose setup the actor has
    failed: set[Job] = field(default_factory=set)

    @property
    def is_alive(self) -> bool:
        return self.call is None or self.job is not None


class Schedule:
    """Assigns jobs to workers, and retries those that fail.

    ``start_actor()`` returns a remote ``Worker``, which takes one of the cluster's ``gpus``.
    ``pack(job)`` returns what gives that worker the job's files.
    """

    def __init__(
        self,
        ray: Any,
        start_actor: Callable[[], Any],
        gpus: int,
        jobs: Sequence[Job],
        pack: Callable[[Job], Fetch],
    ) -> None:
        self._ray, self._start_actor, self._gpus = ray, start_actor, gpus
        self._queue, self._pack = deque(jobs), pack
        self._tries = dict.fromkeys(jobs, 0)  # of the jobs that have no outcome yet
        self._slots: list[_Slot] = []
        self._started = 0
        self._start_failure = ""

    def outcomes(self) -> Iterator[Outcome]:
        """Yield one outcome for each job, as they arrive."""
        self._add_slots(len(self._queue))
        polls_without_a_worker = 0
        while self._tries and self._slots and polls_without_a_worker < MAX_POLLS_WITHOUT_A_WORKER:
            self._hand_out()
            calls = {slot.call: slot for slot in self._slots if slot.call is not None}
            ready, _ = self._ray.wait([*calls], num_returns=1, timeout=POLL_SECONDS)
            if ready:
                polls_without_a_worker = 0
                yield from self._collect(calls[ready[0]])
            elif any(slot.is_alive for slot in self._slots):
                self._repeat_slow_jobs()
            else:
                polls_without_a_worker += 1
        seconds = POLL_SECONDS * MAX_POLLS_WITHOUT_A_WORKER
        timeout = f"none got a free GPU in {seconds} s" if self._slots else ""
        cause = "; ".join(filter(None, [timeout, self._start_failure]))
        yield from (Outcome(job, f"{job.path}: no worker is alive: {cause}") for job in self._tries)

    def _add_slots(self, count: int) -> None:
        for _ in range(min(count, self._gpus - self._started)):
            self._started += 1
            actor = self._start_actor()
            self._slots.append(_Slot(actor, actor.ready.remote()))

    def _hand_out(self) -> None:
        """Let a worker stay with its setup, and then take one that no other worker has."""
        for slot in self._slots:
            if slot.call is None:
                taken = {peer.recipe for peer in self._slots}
                own = (job for job in self._queue if job.recipe == slot.recipe)
                untaken = (job for job in self._queue if job.recipe not in taken)
                self._start_one(slot, chain(own, untaken, self._queue), self._slots)

    def _repeat_slow_jobs(self) -> None:
        """Give the jobs under way to idle workers too, and let the first outcome count.

        A worker may hang, or be lost without notice.
        """
        alive = [slot for slot in self._slots if slot.is_alive]
        if all(slot.call is not None for slot in alive):
            self._add_slots(1)
        for slot in alive:
            jobs = (job for job, tries in self._tries.items() if tries < MAX_TRIES)
            self._start_one(slot, sorted(jobs, key=self._tries.__getitem__), alive)

    def _start_one(self, slot: _Slot, jobs: Iterable[Job], peers: Sequence[_Slot]) -> None:
        """Start the first of ``jobs`` that suits the slot, if that is idle.

        A job goes back to a GPU that has failed it only if all of ``peers`` have failed it.
        """
        if slot.call is not None:
            return
        for job in jobs:
            if job not in slot.failed or all(job in peer.failed for peer in peers):
                if job in self._queue:
                    self._queue.remove(job)
                self._tries[job] += 1
                slot.call, slot.job = slot.actor.run.remote(job, self._pack(job)), job
                slot.recipe = job.recipe
                return

    def _collect(self, slot: _Slot) -> Iterator[Outcome]:
        """Take the slot's result. Replace a failed actor, and retry its job."""
        call, job = slot.call, slot.job
        slot.call = slot.job = None
        try:
            outcome = self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(slot.actor)  # after a fault of the device, its process is of no use
            if job is None:
                self._slots.remove(slot)
                self._start_failure = f"one could not start: {_cause(error)}"
                self._add_slots(self._gpus)
                return
            slot.failed.add(job)
            slot.actor, slot.recipe = self._start_actor(), None
            slot.call = slot.actor.ready.remote()
            if job not in self._tries or any(other.job == job for other in self._slots):
                return
            if self._tries[job] < MAX_TRIES:
                self._queue.appendleft(job)
                return
            outcome = Outcome(
                job, f"{job.path}: {MAX_TRIES} tries failed, the last with: {_cause(error)}"
            )
        if job in self._tries:
            del self._tries[job]
            yield outcome


def _cause(error: Exception) -> str:
    """Describe on one line what the worker raised, or else what Ray knows of its death."""
    cause = getattr(error, "cause", None) or error
    return f"{type(cause).__name__}: {' '.join(str(cause).split())}"
