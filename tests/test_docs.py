"""The documentation's code runs, and its links lead somewhere."""

import importlib.util
import json
import re

import pytest

from tests.conftest import BACKEND
from tests.support import CHECKOUT, run_python

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
HAS_CUPY = BACKEND == "cuda" and importlib.util.find_spec("cupy")


def python_blocks(page):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [block for block in blocks if HAS_CUPY or "import cupy" not in block]


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page):
    done = run_python("-c", "\n".join(python_blocks(page)))
    assert (done.returncode, done.stderr) == (0, "")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_rust_that_writes_an_air_is_what_the_tests_run():
    page, source = CHECKOUT / "docs/air-files.md", CHECKOUT / "tests/plonky3/src/air_file.rs"
    (block,) = re.findall(r"^```rust\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert source.read_text("utf-8").endswith(block)


def test_the_overlap_example():
    done = run_python(CHECKOUT / "examples/overlap.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"ms, (\w+)", done.stdout) == ["right", "right"]


def test_the_benchmark_of_a_user(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["cudart_py.benchmarking"]')
    (tmp_path / "test_it.py").write_text(*python_blocks(CHECKOUT / "docs/performance.md"))
    done = run_python(
        "-m",
        "pytest",
        tmp_path,
        f"--benchmark-json={tmp_path / 'out.json'}",
        PYTEST_XDIST_WORKER=None,
    )
    assert done.returncode == 0, done.stdout
    run = json.loads((tmp_path / "out.json").read_text())
    assert run["machine_info"]["backend"] == BACKEND
    assert [result["stats"]["rounds"] for result in run["benchmarks"]] == [
        15 if BACKEND == "cuda" else 2
    ]
