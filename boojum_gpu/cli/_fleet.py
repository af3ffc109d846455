"""Runs a batch on Ray, which does all the scheduling, restarting and retrying."""

import logging
import os
import traceback
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from boojum_gpu.cli._worker import Job, Outcome, Worker
from boojum_gpu.prover import ProofConfig
from cudart_py import CudaError, backend_name

_RETRIES = 2
# Keeps a local cluster to this machine. Ray reads some of these when it is imported.
_LOCAL_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # use loopback, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray asks the clouds' metadata servers even without statistics. With a proxy that has no
    # host, such a request fails before it is sent.
    "http_proxy": "http://",
    "no_proxy": "",
}


class _Actor(Worker):
    def run(self, job: Job) -> Outcome:
        try:
            return super().run(job)
        except CudaError:
            # After a fault the process's CUDA is lost. Ray starts a new one, and tries again.
            traceback.print_exc()
            os._exit(1)
        except Exception as error:  # such as a machine without NVRTC
            return Outcome(job.path, f"{job.path}: {type(error).__name__}: {error}")


def prove_on_ray(
    paths: Sequence[Path], config: ProofConfig, address: str
) -> Generator[Outcome, None, None]:
    """The outcomes, as they come."""
    ray = _connect(address)
    try:
        pool = ray.util.ActorPool(_start_actors(ray, config, len(paths), address))
        lost = dict.fromkeys(paths)
        for path in paths:  # a file is read only when an actor is free for it
            pool.submit(lambda actor, own: actor.run.remote(Job.read(own)), path)
        while pool.has_next():
            try:
                outcome = pool.get_next_unordered()
            except ray.exceptions.RayError:
                continue
            del lost[outcome.path]
            yield outcome
        for path in lost:
            yield Outcome(path, f"{path}: its worker died in each of {1 + _RETRIES} tries")
    finally:
        ray.shutdown()


def _connect(address: str) -> Any:
    """Returns the module."""
    if address == "local":
        os.environ.update(_LOCAL_ONLY)
    elif Path(address).is_file():
        raise ValueError(f"{address} is a file, and no address: name the circuits before --ray")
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
    return ray


def _start_actors(ray: Any, config: ProofConfig, most: int, address: str) -> list[Any]:
    """One for each GPU. Without any, one for each core, but only if this machine uses ``host``."""
    resources = ray.cluster_resources()
    on_host = os.environ.get("CUDART_PY_BACKEND") == "host" or not resources.get("GPU")
    if on_host and backend_name() != "host":
        raise ValueError(f"Ray finds no GPU at {address}. For CPUs, set CUDART_PY_BACKEND=host")
    if not (count := int(resources.get("CPU" if on_host else "GPU", 0))):
        raise ValueError(f"the Ray cluster at {address} has no workers")
    actor: Any = ray.remote(_Actor)
    placed = actor.options(
        num_cpus=int(on_host),
        num_gpus=int(not on_host),
        max_restarts=-1,
        max_task_retries=_RETRIES,
        runtime_env={"env_vars": {"CUDART_PY_BACKEND": "host" if on_host else "cuda"}},
    )
    return [placed.remote(config) for _ in range(min(count, most))]
