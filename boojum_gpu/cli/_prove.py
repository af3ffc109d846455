"""``boojum-gpu prove``: prove witnesses or circuits, and write proofs, keys and gates."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boojum_gpu.cli._arguments import (
    CIRCUIT_HELP,
    VK_HELP,
    add_ray_argument,
    add_shared_arguments,
    memory_limit,
    recipe_from,
)
from boojum_gpu.cli._batch import run_jobs
from boojum_gpu.cli._boojum_jobs import BoojumProver
from boojum_gpu.cli._job import Job
from boojum_gpu.cli._recipe import Recipe


@dataclass
class _Group:
    """One ``--setup``, with all that follows it. Without any, the files are circuits."""

    flags: dict[str, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


class _JoinGroup(argparse.Action):
    """Adds files to the latest group, and a flag's value before them. ``--setup`` starts one."""

    def __call__(self, parser: Any, namespace: Any, values: Any, flag: str | None = None) -> None:
        groups = namespace.groups = namespace.groups or [_Group()]
        if flag:
            name = self.option_strings[0]
            if name == "--setup" and name in groups[-1].flags:
                groups.append(_Group())
            if name in groups[-1].flags:
                parser.error(f"one setup has {name} twice: put each after its own --setup")
            groups[-1].flags[name], *values = values
        groups[-1].files += map(Path, values)


def add_command(commands: Any) -> None:
    """Add this command to argparse's subparsers."""
    summary = "prove witnesses with their setups, or whole circuits, and write proofs and keys"
    parser = commands.add_parser("prove", help=summary, description=summary)
    parser.add_argument(
        "groups",
        nargs="*",
        action=_JoinGroup,
        metavar="FILE",
        help="circuits from Circuit.save, or with --setup witnesses; by default an example",
    )
    setup_help = "a setup, and witnesses in bincode or .npy; repeat it for further setups"
    for flag, value, text in (
        ("--setup", "FILE", setup_help),
        ("--vk", "KEY", f"{VK_HELP}; for the --setup before it"),
        ("--circuit", "NAME", f"{CIRCUIT_HELP}; for the --setup before it"),
    ):
        names = value, "WITNESS"
        parser.add_argument(
            flag, dest="groups", nargs="+", action=_JoinGroup, metavar=names, help=text
        )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="with several files or --ray, A.npz, A.bin and A/witness.bin get the folder DIR/A",
    )
    parser.add_argument(
        "--no-hiding",
        action="store_true",
        help="state that nothing in the witness is secret: a boojum proof gives it away",
    )
    parser.add_argument(
        "--as-boojum",
        action="store_true",
        help="make exactly Rust's proof, without our additions; implies --no-hiding",
    )
    add_ray_argument(parser)
    add_shared_arguments(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    prover, jobs = BoojumProver(args.as_boojum, args.format, memory_limit(args)), _jobs(args)
    if jobs[0].path and not (args.no_hiding or args.as_boojum):
        raise ValueError(
            "a boojum proof cannot hide its witness: whoever has the proof may learn the private"
            " inputs. If none of them is secret, say so with --no-hiding. For a secret witness,"
            " write an AIR: `boojum-gpu air prove` hides by default"
        )
    if args.ray is not None and not jobs[0].path:
        raise ValueError(
            "--ray needs circuit files. Name them before --ray, which takes an address"
        )
    return run_jobs(jobs, prover, args.out, args.ray, args.json)


def _jobs(args: argparse.Namespace) -> list[Job]:
    """List the jobs, with those of one setup together."""
    files: dict[Recipe, list[Path]] = {}
    for group in args.groups:
        setup, vk = (
            Path(group.flags[f]) if f in group.flags else None for f in ("--setup", "--vk")
        )
        if setup and not group.files:
            raise ValueError(f"--setup {setup} has no witness: name its witnesses right after it")
        recipe = recipe_from(args, setup, vk, group.flags.get("--circuit"))
        files.setdefault(recipe, []).extend(group.files)
    return [Job(path, recipe) for recipe, paths in files.items() for path in paths] or [
        Job(None, *files)
    ]
