"""The choices that differ from card to card."""

import dataclasses

import numpy as np
import pytest

from boojum_gpu._device import tuning
from boojum_gpu._device.kernels import shipped_kernels, shipped_modules
from boojum_gpu.fields import Goldilocks, KoalaBear
from boojum_gpu.installation import uses_fp64_limbs
from boojum_gpu.poseidon2 import GLHasher
from cudart_py import DeviceAllocation, Module, get_device_properties
from tests.platforms.marks import skip_if_emulating
from tests.stand_in import H100, T4_ON_525, Card
from tests.support import run_python, run_script, to_device
from tools.compile_kernels import ARCHS, all_jobs, covering_jobs

HASH_IN_A_CAPTURE = """
    from boojum_gpu import BF
    from boojum_gpu.installation import uses_fp64_limbs
    from boojum_gpu.poseidon2 import GLHasher
    from tests.stand_in.driver import loaded_sources
    words, digest = DeviceAllocation.from_host(BF, [*range(8)]), DeviceAllocation.alloc(BF, 4)
    with CudaGraph.capture(stream := CudaStream.create()) as graph:
        GLHasher.compute_leaf_hashes(words, digest, 0, False, False, stream)
    graph.launch(stream)
    print(*loaded_sources[-1].defines, len(loaded_sources) - 1, digest.to_numpy().tolist())
"""


@pytest.mark.parametrize(
    ("card", "emulated", "fp64", "probes"),
    [
        (H100, None, 1, 1),
        (dataclasses.replace(H100, fp64_per_cycle=2), None, 0, 1),
        (dataclasses.replace(H100, fp64_per_cycle=2, reported_fp64_ratio=64), None, 0, 0),
        (H100, "slow-fp64", 0, 0),
    ],
    ids=["full", "cut down in secret", "cut down", "emulated"],
)
def test_limbs_follow_the_real_rate_of_fp64(card, emulated, fp64, probes, on_card):
    words = to_device(np.arange(8, dtype=np.uint64))
    GLHasher.compute_leaf_hashes(
        words, digest := DeviceAllocation.alloc(words.dtype, 4), 0, False, False
    )
    out = run_script(HASH_IN_A_CAPTURE, **{**on_card(card), "CUDART_PY_EMULATE": emulated})
    assert out.strip() == f"HAS_FAST_FP64={fp64} {probes} {digest.to_numpy().tolist()}"


def test_the_probe_counts_cycles():
    assert 0 < tuning._fp64_cycles() < 2**63


@pytest.mark.gpu("the rate of FP64")
@skip_if_emulating("it may hide the rate")
def test_a_card_that_is_not_cut_down_gets_fp64_limbs():
    if not any(name in get_device_properties(0).name for name in ("A100", "H100", "H200")):
        pytest.skip("needs a card whose FP64 is known to be fast")
    assert uses_fp64_limbs()


def test_an_h100_that_emulates_sm_75_has_its_limits_and_no_async_copies(on_card):
    script = """
        from kernels_cu import ROOT
        source = '#include "common/tuning.cuh"\\n'
        source += "#if defined(__CUDA_ARCH__) && HAS_ASYNC_COPY\\n#error it has cp.async\\n#endif"
        try:
            Module.from_source(source, include_dirs=[ROOT]).compile()
        except CompileError as error:
            print("it has cp.async" in error.log, end=" ")
        print(get_device_properties(0).sharedMemPerBlockOptin // 1024)
    """
    assert run_script(script, **on_card(H100)) == "True 227\n"
    assert run_script(script, **{**on_card(H100), "CUDART_PY_EMULATE": "sm_75"}) == "64\n"


WORK_WITH_THE_CHOICES = """
    from boojum_gpu._device import tuning
    from boojum_gpu.ops_cub import device_radix_sort, device_run_length_encode, generic_scan
    from kernels_cu import ROOT
    assert vars(tuning.current()) == vars(tuning.TABLE["{entry}"])
    source = '#include "common/tuning.cuh"\\n#ifdef __CUDA_ARCH__\\n'
    source += "static_assert(NTT_RESIDENT_BLOCKS == {ntt_blocks});\\n#endif"
    Module.from_source(source, include_dirs=[ROOT]).compile()

    keys = np.random.default_rng(1).integers(0, 2**12, 12_000, np.uint64)
    src, dst, values = (DeviceAllocation.from_host(u64, keys) for _ in range(3))
    device_radix_sort.sort_pairs(False, None, src, dst, src, values, 0, 12)
    assert dst.to_numpy().tolist() == values.to_numpy().tolist() == sorted(keys)
    counts, runs = DeviceAllocation.alloc(u32, len(keys)), DeviceAllocation.alloc(u32, 1)
    device_run_length_encode.encode(None, dst, values, counts, runs)
    found = [each[: runs.to_numpy()[0]].to_numpy() for each in (values, counts)]
    assert np.array_equal(found, np.unique(keys, return_counts=True))
    generic_scan.inclusive_sum(src, dst)
    assert np.array_equal(dst.to_numpy(), keys.cumsum())
"""


@pytest.mark.parametrize(
    ("card", "emulated", "entry", "ntt_blocks"),
    [
        (T4_ON_525, None, "sm_75", 2),
        (Card(89), None, "sm_89", 2),
        (Card(121), None, "sm_89", 2),
        (H100, "sm_80", "sm_80", 3),
        (H100, "sm_86", "sm_86", 2),
        (H100, "sm_120", "sm_120", 2),
    ],
    ids=["T4", "sm_89", "no entry", "emulated sm_80", "emulated sm_86", "emulated sm_120"],
)
def test_a_card_sorts_the_widest_pairs_and_scans_with_its_choices(
    card, emulated, entry, ntt_blocks, on_card
):
    script = WORK_WITH_THE_CHOICES.format(entry=entry, ntt_blocks=ntt_blocks)
    run_script(script, **{**on_card(card), "CUDART_PY_EMULATE": emulated})


def test_only_one_architecture_can_be_emulated():
    done = run_python("-m", "boojum_gpu", "info", CUDART_PY_EMULATE="sm_89,sm_75")
    assert done.returncode == 1
    assert "CUDART_PY_EMULATE names sm_75 and sm_89; it can list only one" in done.stdout


def test_an_unknown_trait_is_named():
    done = run_python("-m", "boojum_gpu", "info", CUDART_PY_EMULATE="no-pools,t4")
    assert done.returncode == 1
    assert "CUDART_PY_EMULATE names 't4'; it can list slow-fp64, no-pools, sm_75" in done.stdout


def test_warm_for_an_architecture_serves_all_of_its_cards(on_card, tmp_path):
    """This takes only the Poseidon2 tree's kernels, since all of them take minutes."""
    warm = "warm", "--arch", "sm_90", "device", "poseidon2/tree.cu"
    done = run_python("-m", "boojum_gpu", *warm, CUDART_PY_CACHE_DIR=tmp_path)
    assert done.returncode == 0, done.stderr
    no_nvrtc = "    from cuda.bindings import nvrtc; nvrtc.nvrtcCompileProgram = None"
    script = no_nvrtc + HASH_IN_A_CAPTURE
    for card in H100, dataclasses.replace(H100, reported_fp64_ratio=64):
        run_script(script, CUDART_PY_CACHE_DIR=tmp_path, **on_card(card))


def test_the_covering_set_checks_everything_and_compiles_every_file_and_target():
    jobs = list(covering_jobs(ARCHS))
    compiles = [job for job in jobs if job.action is Module.compile]
    two_fields = shipped_modules(shipped_kernels(), [Goldilocks, KoalaBear])
    assert len(jobs) - len(compiles) >= len(two_fields) > 150  # the 31-bit fields take turns
    assert len(list(all_jobs(["sm_90"]))) > len(two_fields)
    assert {job.arch for job in compiles} == set(ARCHS)
    files = {f"<Module {kernel.path}>" for kernel in shipped_kernels()}
    for archs in ["sm_90"], ["sm_75"], ["sm_80", "sm_89", "sm_120"]:
        assert {repr(job.module) for job in compiles if job.arch in archs} == files
