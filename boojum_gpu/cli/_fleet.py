"""Connects to a Ray cluster, or starts one on this machine, and runs a batch's workers there."""

import logging
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from boojum_gpu.cli._job import Job, Outcome, Prover
from boojum_gpu.cli._schedule import Schedule
from boojum_gpu.cli._shipping import Depot
from boojum_gpu.cli._worker import Worker
from cudart_py import backend_name

# Keeps a local cluster to this machine. Ray reads some of these when it is imported.
_LOCAL_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # use loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_grpc_enable_http_proxy": "0",
    # Ray asks the clouds' metadata servers even without statistics. With a proxy that has no
    # host, such a request fails before it is sent. An empty list of exceptions would let the
    # user's apply, so each spelling gets one that names no host.
    **dict.fromkeys(("http_proxy", "HTTP_PROXY"), "http://"),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "nothing.invalid"),
    # By default Ray lowers its workers' priority by 15, which starves them on a busy machine.
    "RAY_worker_niceness": "0",
}


def prove_on_ray(
    jobs: Sequence[Job], prover: Prover, address: str
) -> Generator[Outcome, None, None]:
    """Prove the jobs on the cluster at ``address``, and yield the outcomes as they arrive."""
    with local_only() if address == "local" else nullcontext():
        ray = _connect(address)
        try:
            workers, count = _place_workers(ray, address)
            depot = Depot(ray, jobs)
            schedule = Schedule(ray, lambda: workers.remote(prover), count, jobs, depot.parcel)
            for outcome in schedule.outcomes():
                depot.finish(outcome.job)
                yield outcome
        finally:
            ray.shutdown()


@contextmanager
def local_only() -> Iterator[None]:
    """Set the variables that keep a local cluster's processes from reaching other machines."""
    before = {name: os.environ[name] for name in _LOCAL_ONLY if name in os.environ}
    os.environ.update(_LOCAL_ONLY)
    try:
        yield
    finally:
        for name in _LOCAL_ONLY:
            os.environ.pop(name, None)
        os.environ.update(before)


def _connect(address: str) -> Any:
    """Start or join the cluster, and return the module ``ray``."""
    if address != "local" and Path(address).is_file():
        raise ValueError(f"{address} is a file, not an address: name the files before --ray")
    try:
        import ray
    except ImportError:
        remedy = "In boojum-gpu's checkout run `pip install '.[ray]'`"
        raise ValueError(f"--ray needs Ray. {remedy}") from None
    options = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.WARNING, **options)
    except ConnectionError as error:
        raise ValueError(f"cannot reach a Ray cluster at {address}: {error}") from None
    except Exception as error:  # Ray has no class for a start that has timed out
        raise ValueError(f"Ray did not start at {address}: {error}") from None
    return ray


def _place_workers(ray: Any, address: str) -> tuple[Any, int]:
    """Return the actors' class and their number: one for each GPU, or on ``host`` each core."""
    resources = ray.cluster_resources()
    on_host = os.environ.get("CUDART_PY_BACKEND") == "host" or not resources.get("GPU")
    if on_host and backend_name() != "host":
        raise ValueError(f"Ray finds no GPU at {address}. For CPUs, set CUDART_PY_BACKEND=host")
    if not (count := int(resources.get("CPU" if on_host else "GPU", 0))):
        raise ValueError(f"the Ray cluster at {address} has no workers")
    placed = ray.remote(Worker).options(
        num_cpus=int(on_host),
        num_gpus=int(not on_host),
        runtime_env={"env_vars": {"CUDART_PY_BACKEND": "host" if on_host else "cuda"}},
    )
    return placed, count
