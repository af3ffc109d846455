"""The arguments that several commands share."""

import argparse
from pathlib import Path

from boojum_gpu.cli._inputs import read_input
from boojum_gpu.cli._recipe import CONFIG_FLAGS, Recipe
from boojum_gpu.fields import FIELDS
from boojum_gpu.prover import BN254, GOLDILOCKS, ProofConfig, parse_size

VK_HELP = "the key that the setup must have, in JSON or bincode"
CIRCUIT_HELP = "Era's circuit type, such as base-1, which has its gates, configuration and suite"
FIELD_NAMES = {field.NAME.lower(): field for field in FIELDS}
_MAX_KEY_BYTES = 2**26


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of the configuration, the memory and the output."""
    group = parser.add_argument_group(
        "configuration", "A setup file settles these, and a flag that contradicts it is an error."
    )
    for name, flag in CONFIG_FLAGS.items():
        default = getattr(ProofConfig, name)
        group.add_argument(flag, dest=name, type=int, metavar="N", help=f"default: {default}")
    group.add_argument(
        "--suite", choices=[GOLDILOCKS.name, BN254.name], help=f"default: {GOLDILOCKS.name}"
    )
    parser.add_argument(
        "--format", choices=["json", "bincode"], default="json", help="of keys and proofs"
    )
    add_run_arguments(parser)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of the memory and the report."""
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        help="the most device memory to take, such as 6GiB (default: what is free)",
    )
    parser.add_argument(
        "--json", action="store_true", help="print only results and times, as JSON, one to a line"
    )


def add_ray_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="prove on each GPU of that Ray cluster, or of a new local one",
    )


def memory_limit(args: argparse.Namespace) -> int | None:
    """Return the limit in bytes, if one is given."""
    return None if args.memory_limit is None else parse_size(args.memory_limit)


def recipe_from(
    args: argparse.Namespace, path: Path | None, vk: Path | None, circuit_type: str | None
) -> Recipe:
    """Join the shared flags with those of one setup, and refuse what cannot go together."""
    values = {name: getattr(args, name) for name in (*CONFIG_FLAGS, "suite")}
    given = tuple((name, value) for name, value in values.items() if value is not None)
    key_file = None if vk is None else read_input(vk, _MAX_KEY_BYTES)
    recipe = Recipe(path, vk, key_file, circuit_type, given)
    recipe.check()
    return recipe
