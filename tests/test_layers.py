"""Each contract of .importlinter can fail. `make lint` shows that the source keeps them."""

import configparser
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import CHECKOUT

pytest.importorskip("importlinter", reason="needs the extra `lint`")

# The contract that must object, the new file, its content, and a text of the objection.
MISTAKES = [
    ("packages", "cudart_py/_core/up.py", "import kernels_cu", "cudart_py._core.up -> kernels_cu"),
    (
        "layers",
        "boojum_gpu/fields/up.py",
        "import boojum_gpu.gates",
        "fields.up -> boojum_gpu.gates",
    ),
    ("layers", "boojum_gpu/unplaced.py", "", "boojum_gpu.unplaced"),
    ("runtime-layers", "cudart_py/_compile/up.py", "import cudart_py.stream", "_compile.up ->"),
    (
        "facades",
        "boojum_gpu/prover/short_cut.py",
        "def f():\n    from boojum_gpu.ntt import x",
        "short_cut -> boojum_gpu.ntt",
    ),
    ("root", "boojum_gpu/hashes/rooted.py", "from boojum_gpu import BF", "rooted -> boojum_gpu"),
    (
        "verifier",
        "boojum_gpu/prover/_verifier.py",
        "import boojum_gpu.prover._stages",
        "_verifier ->",
    ),
    (
        "air-verifier",
        "boojum_gpu/air/_verifier.py",
        "import boojum_gpu.air._stages",
        "_verifier ->",
    ),
    (
        "driver",
        "cudart_py/_core/door.py",
        "from cuda.bindings.driver import cuInit",
        "door, line 1",
    ),
    ("driver", "cudart_py/_compile/door.py", "from cuda.bindings import driver", "_compile.door"),
    ("circles", "boojum_gpu/fields/hen.py", "from boojum_gpu.fields import egg", "fields.hen -> "),
    (
        "circles",
        "boojum_gpu/fields/egg.py",
        "if TYPE_CHECKING:\n    from .hen import Hen",
        "egg -> ",
    ),
    (
        "private-modules",
        "boojum_gpu/gates/nosy.py",
        "import cudart_py._core.pools",
        "gates.nosy ->",
    ),
    (
        "private-modules",
        "boojum_gpu/prover/nosy.py",
        "import boojum_gpu.cli._info",
        "prover.nosy ->",
    ),
    (
        "private-names",
        "boojum_gpu/gates/name.py",
        "from cudart_py.stream import _resolve",
        "gates.name, line 1, imports cudart_py.stream._resolve",
    ),
    (
        "private-names",
        "boojum_gpu/gates/attribute.py",
        "address = values._address",
        "gates.attribute, line 1, uses the attribute _address",
    ),
    (
        "private-names",
        "boojum_gpu/cli/inside.py",
        "from boojum_gpu._device import tuning",
        "cli.inside, line 1, imports boojum_gpu._device.tuning",
    ),
]
ALLOWED = {
    "boojum_gpu/gates/fine.py": "from boojum_gpu._device import tuning\npoint._replace(x=1)",
    "boojum_gpu/cli/fine.py": "from boojum_gpu import BF\nfrom boojum_gpu.cli._info import _show",
    "cudart_py/_compile/fine.py": "from cuda.bindings import nvrtc",
}


@pytest.fixture(scope="module")
def objections(tmp_path_factory):
    """Check a copy of the source with all the mistakes, and return each contract's objections."""
    copy = tmp_path_factory.mktemp("source")
    for package in "boojum_gpu", "cudart_py", "kernels_cu", "tools":
        shutil.copytree(CHECKOUT / package, copy / package, ignore=shutil.ignore_patterns("*.pyc"))
    for path, text in [*(mistake[1:3] for mistake in MISTAKES), *ALLOWED.items()]:
        (copy / path).write_text(text)
    script = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    done = subprocess.run(
        [sys.executable, "-c", script, "--no-cache", "--config", CHECKOUT / ".importlinter"],
        cwd=copy,
        env={**os.environ, "PYTHONPATH": str(copy), "COLUMNS": "200"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stdout + done.stderr
    _, *parts = re.split(
        r"^(.+)\n-{9,}\n", done.stdout.partition("Broken contracts\n")[2], flags=re.M
    )
    by_name = dict(zip(parts[::2], parts[1::2], strict=True))
    (config := configparser.ConfigParser()).read(CHECKOUT / ".importlinter")
    return {
        section.rpartition(":")[2]: by_name.get(config[section]["name"], "")
        for section in config.sections()[1:]
    }


@pytest.mark.parametrize(
    ("contract", "text"), [(m[0], m[3]) for m in MISTAKES], ids=[m[1] for m in MISTAKES]
)
def test_a_mistake_is_named(contract, text, objections):
    assert text in objections[contract]


def test_every_contract_has_a_mistake_here_and_none_objects_to_what_is_allowed(objections):
    assert set(objections) == {mistake[0] for mistake in MISTAKES}
    assert ".fine" not in "".join(objections.values())
