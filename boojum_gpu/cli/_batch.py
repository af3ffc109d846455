"""Proves many circuits, each into a folder of its own that appears whole or not at all."""

import hashlib
import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from boojum_gpu._files import draft_beside, replacing
from boojum_gpu.cli._worker import Job, Outcome, Worker
from boojum_gpu.prover import ProofConfig

_RECORD = "job.json"  # what a folder was made from
_FILES = {"proof.json", "vk.json", "gates.json", _RECORD}


def prove_all(
    paths: Sequence[Path], out: Path, config: ProofConfig, ray_address: str | None
) -> int:
    """The exit status is 1 if some circuit has failed."""
    from tqdm import tqdm

    folders = _folders(paths, out)
    waiting = [path for path in paths if not _is_done(path, folders[path], config)]
    if ray_address is None or not waiting:
        worker = Worker(config)
        outcomes = (worker.run(Job.read(path)) for path in waiting)
    else:
        from boojum_gpu.cli._fleet import prove_on_ray

        outcomes = prove_on_ray(waiting, config, ray_address)

    failed, skipped = 0, len(paths) - len(waiting)
    with tqdm(outcomes, total=len(paths), initial=skipped, unit="proof") as progress:
        for outcome in progress:
            if outcome.error:
                failed += 1
                progress.write(f"boojum-gpu: error: {outcome.error}", sys.stderr)
            else:
                _publish(outcome, folders[outcome.path], config)
    print(f"{len(waiting) - failed} proved, {skipped} already done, {failed} failed")
    return 1 if failed else 0


def _folders(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    if not paths:
        raise ValueError("--ray needs circuit files. Name them before it, or they are its address")
    owners: dict[str, Path] = {}
    for path in paths:
        folder = out / path.stem
        if not path.stem.strip("."):
            raise ValueError(f"{path} has no name that its folder could take")
        # Some file systems ignore case.
        if (other := owners.get(path.stem.casefold())) is not None:
            raise ValueError(f"{other} and {path} would both be written to {folder}")
        if folder.exists() and not {entry.name for entry in folder.iterdir()} <= _FILES:
            raise ValueError(f"{folder} would be replaced, but it holds other files than a proof's")
        owners[path.stem.casefold()] = path
    return {path: out / path.stem for path in paths}


def _record(digest: str, config: ProofConfig) -> bytes:
    return json.dumps({"circuit_sha256": digest, **asdict(config)}).encode()


def _is_done(path: Path, folder: Path, config: ProofConfig) -> bool:
    if not path.is_file() or not all((folder / name).is_file() for name in _FILES):
        return False
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return (folder / _RECORD).read_bytes() == _record(digest, config)


def _publish(outcome: Outcome, folder: Path, config: ProofConfig) -> None:
    draft = draft_beside(folder)
    draft.mkdir(parents=True)
    try:
        for name, part in outcome.files.items():
            part.save(draft / name)
        with replacing(draft / _RECORD) as file:
            file.write(_record(outcome.digest, config))
        if folder.exists():
            shutil.rmtree(folder)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
