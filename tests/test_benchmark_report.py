"""The tables of docs/performance.md follow from a run's JSON. The times here are made up."""

import json

import pytest

from benchmarks import report


def result(group, ms, param=None, name="test_it", **info):
    stats = {"median": ms / 1000}
    return {"group": group, "name": name, "param": param, "stats": stats, "extra_info": info}


def proof(param, ms, **stages):
    return result(
        "prove",
        ms,
        param,
        stages_ms=stages,
        idle_share=0.25,
        **dict.fromkeys(report.PEAKS.values(), 2**31),
    )


ALL_ROWS = [
    *(result(name, 2, least_bytes=2**30) for name in report.ROWS),
    *(result(name, 5, side="boojum-cuda") for name in report.ROWS),
    result("copy", 0.5),
    proof("no-limit", 100, quotient=60),
    proof("6-GiB", 125, quotient=80),
    proof("with-the-degree-proof", 150, quotient=60, degree=15),
    result("prove", 300, side="shivini"),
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
    lines = run(ALL_ROWS, [result("sort", 1), result("sort", 8, side="boojum-cuda")])
    assert {
        "The method.",
        "| fold | 2^24 outputs | 2.00 | 5.00 | 2.50 |  |",
        "| sort | 2^26 pairs of `u32` | 1.00 | 8.00 | 8.00 |  |",
        "| fused-copy | a memory-bound expression | fused | 4.00 | 0.750 |",
        "| fused-quotient | the quotient of `examples/stark.py` | fused | 1.00 | 2.00 |",
        "| degree, ms |  |  | 15.0 |",
        "| speed-up over shivini's 300 ms | 3.00 | 2.40 | 2.00 |",
        "| the scheduler proof | 250 |",
        "| a kernel launch on a stream | 0.00400 | 1.1 |",
        "| a new case, x | 0.00100 |  |",
    } <= set(lines)
    assert "Old tables." not in lines


def test_a_partial_run_or_one_on_a_cpu_leaves_the_page_alone(run, tmp_path, capsys):
    with pytest.raises(SystemExit, match="these rows are missing: commit, commit-host"):
        run([result("verify", 250, "compression")])
    assert "| compression | 250 |" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="CPU times"):
        run(ALL_ROWS, backend="host")
    assert (tmp_path / "performance.md").read_text().endswith("Old tables.")
