"""Several circuits in one command: in turn, and on a local Ray with two host workers."""

import importlib.util
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from boojum_gpu import prover
from boojum_gpu.cli import main
from boojum_gpu.cli._fleet import local_only
from boojum_gpu.prover import Circuit, GateSet, Proof, ProofConfig, VerificationKey, verify
from tests.boojum_gpu.prover.test_prove import squares
from tests.support import CHECKOUT

QUICK = "--security-level", "6", "--lde-factor", "4", "--no-hiding"
FILES = ["gates.json", "job.json", "proof.json", "vk.json"]


@pytest.fixture(autouse=True)
def _circuits(tmp_path, monkeypatch):
    """a, b and c share a setup, and d has its own."""
    monkeypatch.chdir(tmp_path)
    for name, values in {"a": [2, 3], "b b": [4, 5], "c": [6, 7], "d": [8, 9, 10]}.items():
        circuit = squares(values)[0].build()
        circuit.save(f"{name}.npz")
    circuit.with_witness([0, *circuit.values[1:]]).save("wrong.npz")
    Path("cut.npz").write_bytes(Path("a.npz").read_bytes()[:500])


def public_inputs(name):
    """Of a folder that must be complete and valid."""
    folder = Path("out", name)
    assert sorted(os.listdir(folder)) == FILES
    proof = Proof.load(folder / "proof.json")
    verify(proof, VerificationKey.load(folder / "vk.json"), GateSet.load(folder / "gates.json"), 6)
    return proof.public_inputs.tolist()


@pytest.fixture
def run(capsys):
    def prove(*names, options=QUICK):
        status = main(["prove", *(f"{name}.npz" for name in names), "--out", "out", *options])
        return status, *capsys.readouterr()

    return prove


@pytest.fixture
def setups(monkeypatch):
    """Collects a weak reference to each setup that is made."""
    made = []

    def noted_setup(*args, setup=prover.setup, **options):
        made.append(weakref.ref(result := setup(*args, **options)))
        return result

    monkeypatch.setattr(prover, "setup", noted_setup)
    return made


def test_bad_circuits_fail_alone_and_setups_are_reused(run, setups):
    status, out, err = run("a", "cut", "d", "wrong", "missing", "b b")
    assert (status, out, len(setups)) == (1, "3 proved, 0 already done, 3 failed\n", 2)
    for message in "cut.npz: it is truncated", "wrong.npz: the witness breaks fma", "missing.npz":
        assert message in err
    assert err.count("\n") == 3
    assert [*map(public_inputs, sorted(os.listdir("out")))] == [[4, 9], [16, 25], [64, 81]]


def test_a_rerun_skips_only_what_is_still_right(run):
    assert run("a", "b b", "c")[0] == 0
    shutil.copy("d.npz", "a.npz")
    Path("out/c/proof.json").unlink()
    assert run("a", "b b", "c")[:2] == (0, "2 proved, 1 already done, 0 failed\n")
    assert (public_inputs("a"), public_inputs("c")) == ([64, 81], [36, 49])
    assert run("a", "c", options=[*QUICK, "--cap-size", "2"])[1].startswith("2 proved")


def test_a_full_disk_leaves_no_half_folder(run, monkeypatch):
    def fail(*args):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert run("a", "c")[0] == 2
    assert os.listdir("out") == []


def test_a_circuit_that_does_not_fit_fails_alone(run):
    squares([*range(3000)])[0].build().save("large.npz")
    needs = prover.setup(Circuit.load("d.npz"), ProofConfig(4, 16, 6)).plan.required_bytes
    status, out, err = run("a", "large", "d", options=[*QUICK, "--memory-limit", str(needs)])
    assert (status, out) == (1, "2 proved, 0 already done, 1 failed\n")
    assert "large.npz: ErrorMemoryAllocation" in err


def test_clashes_are_refused_before_any_work(run):
    os.mkdir("out")
    os.symlink("a", "out/c")
    for names in ("a", "x/A"), ("a", "c"):
        status, _, err = run(*names)
        assert status == 2
        assert "both be written" in err
    assert "needs circuit files" in run(options=["--ray", "a.npz"])[2]
    assert os.listdir("out") == ["c"]


def test_without_ray_the_remedy_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    status, _, err = run("a", options=["--no-hiding", "--ray"])
    assert status == 2
    assert "pip install '.[ray]'" in err


def test_a_ray_that_does_not_start_fails_every_job(run, monkeypatch):
    def init(*args, **options):
        raise Exception("The current node timed out during startup")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=init))
    status, out, err = run("a", "c", options=["--no-hiding", "--json", "--ray"])
    assert (status, "Ray did not start at local: The current node" in err) == (2, True)
    assert [json.loads(line)["result"] for line in out.splitlines()] == ["failed"] * 2


@pytest.mark.parametrize("name", ["no_proxy", "NO_PROXY", "No_Proxy", "http_proxy", "all_proxy"])
@pytest.mark.parametrize("exceptions", ["*", "127.0.0.0/8", "127.0.0.1"])
def test_a_local_cluster_sends_no_request_whatever_the_proxy_settings(
    name, exceptions, monkeypatch
):
    requests = pytest.importorskip("requests", reason="comes with Ray")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv(name, exceptions if name.lower() == "no_proxy" else url)
        before = dict(os.environ)
        with local_only(), pytest.raises(requests.exceptions.InvalidProxyURL):
            requests.get(url, timeout=1)
    assert os.environ == before


# Each of Ray's processes loads this. None may leave loopback. In a worker, one witness ends the
# process twice and then raises, and another waits to be killed the first time.
HOOK = """
import os, sys, time
from pathlib import Path
def stay_here(event, args):
    is_connect = event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple)
    host = args[1][0] if is_connect else args[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "localhost", "127.0.0.1", "::1", os.uname().nodename):
        Path(__file__).with_name(f"stray-{host}").touch()
        raise OSError(f"{host} is not loopback")
sys.addaudithook(stay_here)
if any(arg.endswith("default_worker.py") for arg in sys.orig_argv):
    import ray
    from boojum_gpu import prover
    folder = Path(__file__).parent
    def get(reference, real=ray.get, **options):
        value = real(reference, **options)
        if isinstance(value, bytes) and value.startswith(b"PK"):
            with (folder / "setups").open("a") as log:
                print(os.getpid(), hash(value), file=log)
        return value
    def submit(setup, witness, real=prover.Setup.submit, **options):
        (folder / f"worker-{os.getpid()}").write_text(str(os.nice(0)))
        if witness.values[0] == 11:
            with (folder / "tries").open("a") as tries:
                tries.write("x")
            if (folder / "tries").read_text() != "xxx":
                os._exit(1)
            raise RuntimeError("it is on fire")
        if witness.values[0] == 4 and not (folder / "victim").exists():
            (folder / "pid").write_text(str(os.getpid()))
            (folder / "pid").rename(folder / "victim")
            time.sleep(300)
        print("a worker's own output")
        return real(setup, witness, **options)
    ray.get, prover.Setup.submit = get, submit
"""


@pytest.mark.slow
@pytest.mark.host("two CPU workers")
@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the extra `ray`")
def test_on_ray_a_killed_job_is_retried_and_a_deadly_one_fails_alone(tmp_path):
    Path("sitecustomize.py").write_text(HOOK)
    squares([11, 12])[0].build().save("deadly.npz")
    for name in "a", "b b", "c", "d", "deadly":
        np.save(name, Circuit.load(f"{name}.npz").values)
    for name in "ad":
        assert main(["setup", f"{name}.npz", "--out", f"{name}.setup", *QUICK[:-1]]) == 0
    assert main(["prove", "--setup", "a.setup", "a.npy", "--out", "warm", "--no-hiding"]) == 0
    bad = "missing.npy", "deadly.npy"
    files = "--setup", "a.setup", "a.npy", "c.npy", "b b.npy", *bad, "--setup", "d.setup", "d.npy"
    options = "--out", "out", "--no-hiding", "--json", "--ray"
    command = [sys.executable, "-m", "boojum_gpu", "prove", *files, *options]
    env = {**os.environ, "PYTHONPATH": f"{tmp_path}{os.pathsep}{CHECKOUT}"}
    env["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 2}'
    with (
        Path("errors").open("w") as errors,
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors, text=True) as run,
    ):
        while not Path("victim").exists() and run.poll() is None:
            time.sleep(0.1)
        assert run.poll() is None, Path("errors").read_text()
        os.kill(int(Path("victim").read_text()), signal.SIGKILL)
        results = [*map(json.loads, run.communicate()[0].splitlines())]
    assert (run.returncode, len(results), [*tmp_path.glob("stray-*")]) == (1, 6, [])
    assert {result["input"]: result["error"] for result in results if result["error"]} == {
        "missing.npy": "missing.npy: No such file or directory",
        "deadly.npy": "deadly.npy: 3 tries failed, the last with: RuntimeError: it is on fire",
    }
    niceness = [int(path.read_text()) for path in tmp_path.glob("worker-*")]
    assert (len(niceness) >= 4, {*niceness}) == (True, {os.nice(0)})
    journeys = Path("setups").read_text().splitlines()
    assert len(journeys) == len({*journeys}) >= 4
    proved = [*map(public_inputs, sorted(os.listdir("out")))]
    assert proved == [[4, 9], [16, 25], [36, 49], [64, 81]]
    assert main([arg for arg in command[3:] if arg not in bad]) == 0  # which needs no cluster
