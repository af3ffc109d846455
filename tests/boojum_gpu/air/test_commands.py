import hashlib
import importlib.util
import json
import os
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu.air import Air, Proof, prove
from boojum_gpu.cli import main
from boojum_gpu.fields import BabyBear
from tests.boojum_gpu.air.examples import FIBONACCI, PLAIN, SCALED, SCALED_TRACE, fibonacci_trace
from tests.support import run_python

QUICK = "--num-queries 2 --query-proof-of-work-bits 4 --security-level 6"
OPEN = f"{QUICK} --no-hiding"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIBONACCI.save("air.json", BabyBear)
    for name, start in ("a", 0), ("b", 5):
        trace, public = fibonacci_trace(32, (start, 1))
        np.save(name, trace)
        Path(f"{name}.public.json").write_text(json.dumps(public))


@pytest.fixture
def run(capsys):
    return lambda line: (main(["air", *line.split()]), *capsys.readouterr())


def results(out):
    return {Path(job["input"]).stem: job["result"] for job in map(json.loads, out.splitlines())}


@pytest.mark.parametrize(("format", "name"), [("json", "proof.json"), ("postcard", "proof.bin")])
def test_prove_and_verify(run, format, name):
    trace, (public,) = fibonacci_trace(32)
    status, out, _ = run(f"prove air.json a.npy --out out --format {format} {OPEN}")
    assert (status, "6 bits of security" in out) == (0, True)
    assert sorted(os.listdir("out")) == ["job.json", name, "public_values.json"]
    assert Path("out", name).read_bytes() == prove(PLAIN, FIBONACCI, trace, [public]).to_bytes(
        format
    )
    verify = f"verify air.json out/{name} {OPEN} --public-values"
    assert run(f"{verify} {public}")[0] == run(f"{verify} out/public_values.json")[0] == 0
    status, _, err = run(f"{verify} {public + 1}")
    assert (status, "the proof is invalid" in err) == (1, True)


def test_verify_needs_no_device(run):
    run(f"prove air.json a.npy --out out {OPEN}")
    line = f"-m boojum_gpu air verify air.json out/proof.json --public-values a.public.json {OPEN}"
    done = run_python(*line.split(), CUDART_PY_BACKEND="cuda", CUDA_VISIBLE_DEVICES="", PATH="")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("line", ["prove air.json a.npy --out out", "verify air.json proof.json"])
def test_a_weak_configuration_is_refused(run, line):
    status, _, err = run(f"{line} --num-queries 30")
    assert (status, "76 bits of security" in err, "--security-level 76" in err) == (2, True, True)
    assert not Path("out").exists()


def test_it_hides_by_default_and_its_record_has_no_digest_of_the_trace(run):
    line = f"prove air.json a.npy b.npy --out out --json {QUICK}"
    assert results(run(line)[1]) == {"a": "proved", "b": "proved"}
    assert Proof.load("out/a/proof.json").degree_bits == 6
    digest = hashlib.sha256(Path("a.npy").read_bytes()).hexdigest()
    assert not any(digest in path.read_text() for path in Path("out/a").iterdir())
    verify = "verify air.json out/b/proof.json --public-values b.public.json"
    assert [run(f"{verify} {options}")[0] for options in (QUICK, OPEN)] == [0, 1]
    os.utime("b.npy", ns=(1, 1))
    assert results(run(line)[1]) == {"a": "already done", "b": "proved"}


def test_a_bad_trace_fails_alone_and_a_rerun_skips_what_is_done(run):
    trace, _ = fibonacci_trace(32)
    bad = {"wrong": trace + 1, "floats": trace / 1, "columns": trace.T, "short": trace[:3]}
    for name, array in {**bad, "fortran": np.asfortranarray(trace, ">i8")}.items():
        np.save(name, array)
        Path(f"{name}.public.json").write_bytes(Path("a.public.json").read_bytes())
    np.save("lone", trace)
    names = [*bad, "a", "lone", "absent", "fortran"]
    line = f"prove air.json {' '.join(f'{n}.npy' for n in names)} --out out --json {OPEN}"
    for result in "proved", "already done":
        status, out, err = run(line)
        assert results(out) == dict.fromkeys(names, "failed") | {"a": result, "fortran": result}
        assert status == 1
    for text in "constraint 1 in row 0", "float64", "(2, 32)", "power of two", "lone.public.json":
        assert text in err
    assert Proof.load("out/fortran/proof.json") == Proof.load("out/a/proof.json")
    assert results(run(f"{line} --cap-height 1")[1])["a"] == "proved"


def test_outputs_replace_only_outputs(run):
    run(f"prove air.json a.npy --out out {OPEN}")
    assert run(f"prove air.json b.npy --out out --format postcard {OPEN}")[0] == 0
    assert sorted(os.listdir("out")) == ["job.json", "proof.bin", "public_values.json"]
    Path("public_values.json").write_text("[1]")
    status, _, err = run(f"prove air.json a.npy --out . {OPEN}")
    assert (status, "not known as this command's output" in err) == (2, True)
    assert Path("public_values.json").read_text() == "[1]"


def test_a_key_is_written_and_the_memory_limit_holds(run):
    SCALED.save("air.json", BabyBear)
    np.save("a", SCALED_TRACE)
    status, _, err = run(f"prove air.json a.npy --out out {QUICK} --memory-limit 1KiB")
    assert (status, "the memory limit is 1,024 bytes" in err) == (2, True)
    assert run(f"prove air.json a.npy --out out {QUICK} --memory-limit 1GiB")[0] == 0
    assert run(f"verify air.json out/proof.json {QUICK} --vk out/vk.json")[0] == 0


def test_an_air_with_lookups_gets_a_batch_proof(run):
    def permutation(b):
        b.push_local_interaction([([b.local[0]], 1), ([b.local[1]], -1)])

    Air(permutation, 2).save("air.json", BabyBear)
    np.save("a", [[x, 7 - x] for x in range(8)])
    assert run(f"prove air.json a.npy --out out {OPEN}")[0] == 0
    assert "rows: 8" in run(f"verify air.json out/proof.json {OPEN}")[1]


@pytest.mark.parametrize("values", ["1,2", "x", "-1", "2013265921", "1.0", "absent.json"])
def test_bad_public_values(run, values):
    status, _, err = run(f"prove air.json a.npy --out out {OPEN} --public-values={values}")
    assert (status, "public values" in err or "integers" in err or values in err) == (2, True)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs Ray")
def test_on_a_local_ray():
    line = f"-m boojum_gpu air prove air.json a.npy b.npy --out out --json {OPEN} --ray"
    done = run_python(*line.split(), CUDART_PY_BACKEND="host")
    assert results(done.stdout) == {"a": "proved", "b": "proved"}, done.stderr
    assert Proof.load("out/a/proof.json") == prove(PLAIN, FIBONACCI, *fibonacci_trace(32))
