import io
import json
import pickle

import numpy as np
import pytest

from boojum_gpu import installation
from boojum_gpu.cli import main
from boojum_gpu.commitment import Commitment, commit
from boojum_gpu.fields import FIELDS
from boojum_gpu.installation import warm
from cudart_py import Module, backend_name
from tests.support import run_python, run_script

TRACE = np.arange(48, dtype=np.uint64).reshape(3, 16) * np.uint64(2)


def saved(array, save=np.save):
    save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture
def run(tmp_path, capsys):
    def run_commit(content, *options):
        path = tmp_path / "my trace.npy"
        path.write_bytes(content)
        return main(["commit", str(path), *options]), *capsys.readouterr()

    return run_commit


@pytest.mark.parametrize(
    "array",
    [TRACE, np.asfortranarray(TRACE), *(TRACE.astype(t) for t in (">u8", "i8", ">i4", "u1", "i1"))],
    ids=lambda array: f"{array.dtype.str}-{array.flags.c_contiguous}",
)
def test_a_trace_however_it_was_saved(array, run):
    status, out, err = run(saved(array), "--lde-factor", "4", "--cap-size", "2", "--json")
    report = json.loads(out)
    assert (status, err, report["verified"], report["backend"]) == (0, "", True, backend_name())
    assert report["cap"] == commit(TRACE, 4, 2).cap.tolist()
    assert {"interpolate", "extend", "leaves", "nodes", "verify"} <= set(report["times_ms"])


def test_the_text_has_the_cap(run):
    status, out, _ = run(saved(TRACE))
    assert status == 0
    assert " ".join(map(str, commit(TRACE, 2, 16).cap.ravel())) in " ".join(out.split())


def test_openings_that_do_not_verify_give_status_1(run, monkeypatch):
    def open_other_leaves(commitment, indexes, open_leaves=Commitment.open):
        return open_leaves(commitment, [index ^ 1 for index in indexes])

    monkeypatch.setattr(Commitment, "open", open_other_leaves)
    status, out, _ = run(saved(TRACE))
    assert (status, "DO NOT VERIFY" in out) == (1, True)


BAD = {
    "float64; a trace must be of integers": (saved(TRACE.astype(float)),),
    "bool; a trace": (saved(TRACE > 0),),
    "negative value -3 in column 0, row 0": (saved(TRACE.astype(int) - 3),),
    "truncated: it has fewer bytes": (saved(TRACE)[:-1],),
    "truncated within its header": (saved(TRACE)[:20],),
    "is empty or truncated": (b"",),
    "pickled Python objects": (saved(TRACE.astype(object)),),
    "not a .npy file (pickles": (pickle.dumps(TRACE),),
    ".npz archives": (saved(TRACE, np.savez),),
    "damaged": (saved(TRACE).replace(b"(3, 16)", b"(3, 16("),),
    "shape (48,)": (saved(TRACE.ravel()),),
    "at least one column": (saved(TRACE[:0]),),
    "rows (its second axis) is 3": (saved(TRACE.T),),
    "lde_factor is 3": (saved(TRACE), "--lde-factor", "3"),
    "lde_factor is 1": (saved(TRACE), "--lde-factor", "1"),
    "at most 2^30": (saved(TRACE), "--lde-factor", str(2**27)),
    "cap_size is 5": (saved(TRACE), "--cap-size", "5"),
    "only 32 leaves": (saved(TRACE), "--cap-size", "64"),
    "too large": (saved(np.zeros((4096, 1), np.uint8)), "--lde-factor", str(2**30)),
}


@pytest.mark.parametrize("text", BAD)
def test_bad_input_gets_one_line(text, run):
    status, out, err = run(*BAD[text])
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert text in err


def test_a_missing_file_and_a_folder(tmp_path, capsys):
    assert [main(["commit", str(path)]) for path in (tmp_path / "gone.npy", tmp_path)] == [2, 2]
    assert capsys.readouterr().err.count("cannot read") == 2


def test_the_demo_is_seeded(capsys):
    caps = [(main(["commit", "--json"]), json.loads(capsys.readouterr().out)["cap"]) for _ in "12"]
    assert caps[0] == caps[1] == (0, caps[0][1])


def test_info(tmp_path):
    done = run_python("-m", "boojum_gpu", "info", CUDART_PY_CACHE_DIR=tmp_path)
    lines = dict(line.split(":", 1) for line in done.stdout.splitlines())
    assert (done.returncode, done.stderr) == (0, "")
    assert list(lines) == [
        "back end",
        "card",
        "driver",
        "NVRTC",
        "compiler",
        "cache",
        "test",
        "choices",
    ]
    assert backend_name() in lines["back end"]
    assert f"{tmp_path}, 0 entries" in lines["cache"]


def test_what_is_missing_is_named():
    broken = {"CUDART_PY_BACKEND": "host", "CXX": "no-such-compiler"}
    info, demo = (run_python("-m", "boojum_gpu", name, **broken) for name in ("info", "commit"))
    assert (info.returncode, demo.returncode) == (1, 2)
    assert "pip install '.[host]'" in info.stdout
    assert "pip install '.[host]'" in demo.stderr
    assert "Traceback" not in demo.stderr


def test_warm_compiles_what_a_first_call_would(tmp_path):
    """This takes one file's kernels, since all of them take minutes."""
    script = """
        from boojum_gpu.cli import main
        from boojum_gpu.installation import run_self_test
        sys.stderr = sys.stdout
        Module.from_source("__global__ void k() {}").kernel("k").launch_1d(1, 1, None)
        device_synchronize()  # the host back end has now compiled its runtime
        assert main(["warm", "device/self_test.cu"]) == 0
        entries = os.listdir(os.environ["CUDART_PY_CACHE_DIR"])
        run_self_test()
        assert os.listdir(os.environ["CUDART_PY_CACHE_DIR"]) == entries
    """
    out = run_script(script, CUDART_PY_CACHE_DIR=tmp_path)
    assert out == f"1 kernels are in {tmp_path}\n"


def test_warm_takes_every_kernel_unless_paths_are_given(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CUDART_PY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Module, "compile", lambda module, arch: module)
    progress = []
    assert warm(only=["device/"], on_progress=lambda *counts: progress.append(counts)) == 2
    assert progress == [(1, 2), (2, 2)]
    assert warm(only=["ntt", "device", "ntt/transform.cu"]) == warm(only=["ntt"]) + 2
    # All of Era's circuits would take a minute of dry runs.
    monkeypatch.setattr(installation, "CIRCUITS", {"compression-3": None})
    of_each = [warm(only=["ordering"], fields=[field]) for field in FIELDS]
    assert min(of_each) > 0
    assert sum(of_each) == warm(only=["ordering"])
    assert main(["warm", "ordering", "--field", "babybear"]) == 0
    assert capsys.readouterr().out.startswith(f"{of_each[1]} kernels")
    of_era = warm(only=["era/compression-3"])
    assert warm() > warm(only=["ntt"]) + of_era > warm(only=["era"]) == of_era > 20
    assert main(["warm", "nt"]) == 2
    assert "no shipped kernel lies in 'nt'; the folders are" in capsys.readouterr().err
    with pytest.raises(TypeError, match="must be a sequence"):
        warm(only="ntt")


@pytest.mark.parametrize(
    ("folder", "message"), [("", "cache is off"), (f"{__file__}/x", "not a folder")]
)
def test_warm_without_a_cache(folder, message, monkeypatch, capsys):
    monkeypatch.setenv("CUDART_PY_CACHE_DIR", folder)
    assert main(["warm"]) == 2
    assert message in capsys.readouterr().err


def test_warm_on_a_full_disk(tmp_path):
    script = """
        import errno, pathlib
        from boojum_gpu.cli import main
        def full(path, data, write=pathlib.Path.write_bytes):
            if path.is_relative_to(os.environ["CUDART_PY_CACHE_DIR"]):
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(path, data)
        pathlib.Path.write_bytes, sys.stderr = full, sys.stdout
        assert main(["warm", "device"]) == 2
        Module.from_source("").compile()  # which needs no cache
    """
    out = run_script(script, CUDART_PY_CACHE_DIR=tmp_path)
    assert f"cannot store a kernel in {tmp_path}: No space left on device" in out
    assert "kernels are in" not in out
