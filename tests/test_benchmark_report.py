"""The tables of docs/performance.md follow from a run's JSON. The times here are made up."""

import json
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import floors, proof_tables, report, small_field_tables
from boojum_gpu import era
from boojum_gpu.gates import Gate
from boojum_gpu.prover import Witness


def result(group, ms, param=None, name="test_it", **info):
    stats = {"median": ms / 1000}
    return {"group": group, "name": name, "param": param, "stats": stats, "extra_info": info}


# At the made-up rates, the upload's floor is 10 ms, and the quotient's 4 + 2 + 10 ms.
WORK = {
    "upload": {"uploaded bytes": 2**29},
    "quotient": {"transformed values": 2**27, "leaf permutations": 2**25, "products": 1.57e10},
}


def proof(group, ms, stages=None, **changes):
    info = {"device_ms": 76, "after_upload_ms": 80, "queued_whole": True, "synthetic": None}
    info |= dict.fromkeys(proof_tables.PEAKS.values(), 2**31) | changes
    return result(
        group, ms, stages_ms={"upload": 20, "quotient": 80} | (stages or {}), work=WORK, **info
    )


def shivini(group, ms):
    return result(group, ms, side="shivini", synthetic=None)


ALL_ROWS = [
    *(result(name, 2, least_bytes=2**30) for name in report.ROWS),
    *(result(name, 5, side="boojum-cuda") for name in report.ROWS),
    *(result(name, 0.25) for name in small_field_tables.ROWS),
    *(result(name, 1, moved_bytes=2**30) for name in small_field_tables.MEMORY_ROWS),
    result("copy", 0.5),
    result("upload-pinned", 5),
    result("commit-host", 33, upload_ms=30, device_ms=20),
    *(proof(name, 100) for name in proof_tables.ROWS),
    *(shivini(name, 300) for name in proof_tables.ROWS),
    shivini("prove-compression-2", 200),
    proof("prove-stream-command", 95),
    proof("prove-vm-degree", 106, {"degree proof": 6}),
    proof("prove-vm-3", 900, queued_whole=False),
    result("fused-copy", 4, "fused-copy-fused"),
    result("fused-copy", 3, "fused-copy-copy"),
    result("fused-quotient", 1, "fused"),
    result("fused-quotient", 2, "hand-written"),
    result("verify", 250, name="test_the_scheduler_proof"),
    result("launch", 0.004, "a stream", "test_launch_beside_cupy[a stream]", ratio=1.1),
    result("slice", 0.001, "x", "test_a_new_case[x]"),
]


@pytest.fixture
def run(tmp_path):
    (page := tmp_path / "performance.md").write_text(f"The method.\n{report.MARKER}\nOld tables.")

    def write_page(*runs, backend="cuda"):
        paths = [tmp_path / f"{number}.json" for number in range(len(runs))]
        for path, results in zip(paths, runs, strict=True):
            machine = {"backend": backend, "card": "H100"}
            path.write_text(json.dumps({"machine_info": machine, "benchmarks": results}))
        report.main([*paths, tmp_path])
        return page.read_text().splitlines()

    return write_page


def test_every_kind_of_row(run):
    lines = run(ALL_ROWS, [result("sort", 1)])
    assert {
        "The method.",
        "| fold | 2^24 outputs | 2.00 | 5.00 | 2.50 |  |",
        "| sort | 2^26 pairs of `u32` | 1.00 | 5.00 | 5.00 |  |",
        "| fused-copy | a memory-bound expression | fused | 4.00 | 0.750 |",
        "| fused-quotient | the quotient of `examples/stark.py` | fused | 1.00 | 2.00 |",
        "| commit-host | the row `commit`, from a host array | 33.0 | 30.0 | 20.0 | 1.10 |",
        "| the scheduler proof | 250 |",
        "| a kernel launch on a stream | 0.00400 | 1.1 |",
        "| a new case, x | 0.00100 |  |",
    } <= set(lines)
    assert "Old tables." not in lines


def test_the_tables_of_proofs(run):
    assert {
        "Wall times on an H100.",
        "| prove-vm | Era's main VM | 100 | 300 | 3.00 | 76.0 | 5.0 |",
        "| prove-compression-2 | compression 2 | 100 | 200 | 2.00 | 76.0 | 5.0 |",
        "| `boojum-gpu prove` | 95.0 | 76.0 | 80.0 |",
        "| upload | 20.0 | 10.0 | 20.0 | 10.0 |",
        "| quotient | 80.0 | 16.0 | 80.0 | 16.0 |",
        "| **all** | 100 | 26.0 | 100 | 26.0 |",
        "| degree proof, ms |  | 6.00 |  |  |  |",
        "| against `as_boojum` |  | +6.0 ms, +6.0% | +0.0 ms, +0.0% | +0.0 ms, +0.0% |"
        " +800.0 ms, +800.0% |",
        "| waiting for Python, % | 5.0 | 5.0 | 5.0 | 5.0 | at least 5.0 |",
    } <= set(run(ALL_ROWS))


def test_the_31_bit_fields_beside_the_fastest_peer(run):
    timed = [
        result(name, 1, side=peer)
        for name, (_, fixed) in small_field_tables.ROWS.items()
        for peer in fixed
    ]
    faster = [result("ntt31-16", 0.5, side="SP1", wall_time=True)]
    lines = run(ALL_ROWS, timed, faster, [result("ntt31-24", 0.2), result("ntt31-24", 0.4)])
    assert {
        "## 31-bit fields",
        "| ntt31-16 | 2^16 x 1024 | 0.250 | 1.00 | 0.500 (wall time) |  | 2.00 |",
        "| ntt31-24 | 2^24 x 4 | 0.200 to 0.400 |  |  | 1.00 | 2.50 to 5.00 |",
        "| fill-babybear | `set_by_val`, 2^27 values | 1.00 | 2.00 | 50.0 |",
    } <= set(lines)
    assert "†" not in "".join(lines)


def test_the_tables_of_airs(run):
    parts = {"resident_ms": 20, "commit_ms": 10, "stages_ms": {"upload": 21, "trace": 10}}
    sizes = {"peak_bytes": 2**30, "proof_bytes": 2**19, "verify_ms": 90}
    airs = [
        result("air-keccak", 40, **parts),
        result("air-keccak", 1000, side="Plonky3", cores=16),
        result("air-poseidon2", 50, **parts),
        result("air-growth", 12, log_rows=16, hiding=True, **sizes),
    ]
    page = "\n".join(run(ALL_ROWS, airs))
    assert "x 2633 | 40.0 | 1000 on 16 cores | 25.0 | 20.0 | 10.0 | 2.00 |" in page
    assert "x 164 | 50.0 |  |  | 20.0 |" in page
    assert "| upload | 21.0 | 21.0 |" in page
    assert "| 2^16 | yes | 12.0 | 1024 | 512 | 90.0 |" in page


def test_a_fixed_time_stands_in_for_a_missing_peer(run):
    assert {
        "| ntt31-20 | NTT, 2^20 x 64, in place | 0.250 | 0.900 |  | 0.720 † | 2.88 |",
        "| commit-koalabear | the same | 0.250 |  | 23.9 † |  | 95.6 |",
        small_field_tables.STAND_IN,
    } <= set(run(ALL_ROWS, [result("ntt31-20", 0.9, side="OpenVM")]))


def test_a_share_of_the_copy_rate_needs_a_copy(run, capsys):
    with pytest.raises(SystemExit, match="these rows are missing"):
        run([result("fill-babybear", 1, moved_bytes=2**30)])
    assert "| `set_by_val`, 2^27 values | 1.00 |  |  |" in capsys.readouterr().out


def texts(chart):
    return {element.text for element in ElementTree.parse(chart).iter()}


def test_the_charts(run, tmp_path):
    run(ALL_ROWS, [shivini("prove-vm-6", 618)])
    assert {"fold", "2.50"} <= texts(tmp_path / "performance.svg")
    assert {"shivini", "618", "900", "3 GiB free"} <= texts(tmp_path / proof_tables.CHART)


def test_a_synthetic_circuit_without_shivini(run, tmp_path):
    alone = [result for result in ALL_ROWS if result["extra_info"].get("side") != "shivini"]
    lines = run(alone, [proof("prove-vm", 100, synthetic="BOOJUM_EXPORT is not set")])
    assert "| prove-vm | Era's main VM | 100 |  |  | 76.0 | 5.0 |" in lines
    assert "synthetic circuit, not of Era's**, since BOOJUM_EXPORT is not set" in "".join(lines)
    assert "A proof of a synthetic circuit, in ms" in texts(tmp_path / proof_tables.CHART)


def test_a_floor_needs_its_rates(run, capsys):
    with pytest.raises(SystemExit, match="these rows are missing"):
        run([proof("prove-vm", 100), result("upload-pinned", 5)])
    rows = "| upload | 20.0 | 10.0 |\n| quotient | 80.0 |  |\n| **all** | 100 |  |"
    assert rows in capsys.readouterr().out


def test_the_work_of_the_main_vm():
    """Its witness has 156 columns, so 20 permutations a leaf, and its LDE factor is 2."""
    kind = era.circuit_type("base-1")
    setup = SimpleNamespace(vk=kind.blank_key(), gates=kind.gates)
    work = floors.work(setup, Witness(np.zeros(5, np.uint64)))
    assert work["upload"] == {"uploaded bytes": 40}
    assert work["witness"] == {
        "transformed values": 3 * 156 * 2**20,
        "leaf permutations": 20 * 2**21,
        "nodes": 2**21,
    }
    cube = Gate.register("a cube", lambda v, w, c: [3 * v[0] * v[0] * v[0] - v[1]], 2)
    assert floors.products_of(cube) == 2 + 2


def test_a_partial_run_or_one_on_a_cpu_leaves_the_page_alone(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="these rows are missing: commit, "):
        run([result("verify", 250, "compression")])
    assert "| compression | 250 |" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="CPU times"):
        run(ALL_ROWS, backend="host")
    assert (tmp_path / "performance.md").read_text().endswith("Old tables.")
