"""Proofs after a setup's first, which are replays, and several of them in flight."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from boojum_gpu import BF
from boojum_gpu.prover import (
    BN254,
    GOLDILOCKS,
    CircuitBuilder,
    Geometry,
    ProofConfig,
    Witness,
    WitnessError,
    plans,
    setup,
    verify,
)
from cudart_py import (
    CudaMemPoolAttribute,
    CudaStream,
    CudaStreamCreateFlags,
    DeviceAllocation,
    HostAllocation,
    device_synchronize,
    get_scratch_mem_pool,
    memory_copy_async,
    u32,
    u64,
)
from tests.boojum_gpu.prover import circuits
from tests.boojum_gpu.prover.circuits import QUICK, with_parts
from tests.reference import P

GEOMETRY = Geometry(9, 2, 4, 8, num_lookups=2, lookup_width=3)


def built(seed):
    """The same circuit for every seed, with other values, multiplicities and public inputs."""
    rng, builder = np.random.default_rng(seed), CircuitBuilder(GEOMETRY, 1)
    a, b = np.divmod(np.arange(16), 4)
    table = np.stack([a, b, a ^ b], axis=1)
    entries = builder.variables(table[rng.integers(0, 16, 21)])
    builder.lookup(builder.table(table), *(entries[:, j] for j in range(3)))
    x = builder.variables(numbers := rng.integers(0, P, 9, np.uint64))
    builder.require_equal(x, builder.variables(numbers))
    builder.public_inputs(builder.fma(x, x, x)[:3])
    return builder.build()


def used_bytes():
    gc.collect()
    device_synchronize()
    return get_scratch_mem_pool().get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)


@pytest.fixture(scope="module")
def jobs():
    """Three witnesses, each with the proof of a setup that has made no other."""
    made = [*map(built, range(3))]
    return [(c.values, setup(c, QUICK).prove(c.values, hiding=False).to_bytes()) for c in made]


@pytest.fixture
def prepared():
    return setup(built(0), QUICK)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("suite", "config", "plan"),
    [(GOLDILOCKS, ProofConfig(2, 2, 7, 3), -1), (BN254, ProofConfig(16, 2, 6, 2), 0)],
)
def test_a_replay_proves_its_own_witness(suite, config, plan, stream, tuned):
    tuned(max_subtree_roots=8)
    first, second = built(0), built(1)
    limit = plans(setup(first, config, suite=suite).vk, config, len(first.values))[plan]
    limit = limit.required_bytes + 2048  # for the joined variables, which a key does not show
    prepared = setup(first, config, suite=suite, memory_limit=limit)
    pending = [
        prepared.submit(c.values, c.multiplicities, hiding=False, stream=on)
        for c, on in ((first, None), (second, stream), (first, stream))
    ]
    last, middle, recorded = (job.result() for job in reversed(pending))
    assert last.to_bytes() == recorded.to_bytes() != middle.to_bytes()
    assert middle.public_inputs.tolist() == [
        second.values[second.variables[at]] for at in second.public_inputs
    ]
    verify(middle, prepared.vk, security_level=6)


@pytest.mark.sanitize
def test_a_bad_witness_of_a_run_fails_alone(prepared, jobs):
    (first, of_first), (second, of_second), (third, of_third) = jobs
    unequal = second.copy()
    unequal[built(1).copies[0, 4]] += np.uint64(1)
    witnesses = first, first[:3], second + np.uint64(1), second, unequal, Witness(third)
    a, short, broken, b, joined, c = prepared.prove_each(iter(witnesses), hiding=False)
    assert [proof.to_bytes() for proof in (a, b, c)] == [of_first, of_second, of_third]
    assert "a list of at least" in str(short)
    assert isinstance(broken, WitnessError)
    assert "a copy constraint requires" in str(joined)


def test_a_bad_witness_fails_alone_even_if_its_buffer_is_refilled(prepared, jobs):
    def witnesses():
        yield (buffer := jobs[0][0] + np.uint64(1))
        buffer[:] = jobs[1][0]
        yield buffer

    error, proof = prepared.prove_each(witnesses(), hiding=False)
    assert "changed before its proof was collected" in str(error)
    assert proof.to_bytes() == jobs[1][1]


def test_a_run_yields_its_last_proof_before_an_error_of_its_source(prepared, jobs):
    def witnesses():
        yield jobs[0][0]
        raise OSError("gone")

    run = prepared.prove_each(witnesses(), hiding=False)
    assert next(run).to_bytes() == jobs[0][1]
    with pytest.raises(OSError, match="gone"):
        next(run)
    assert not [*prepared.prove_each([], hiding=False)]
    with pytest.raises(ValueError, match="cannot hide"):
        prepared.prove_each([])


def test_submitting_never_waits_and_a_result_not_for_later_proofs(prepared, jobs, stream, held):
    prepared.prove(jobs[0][0], hiding=False)
    earlier = prepared.submit(jobs[1][0], hiding=False, stream=stream)
    with held(stream):
        later = prepared.submit(jobs[2][0], hiding=False, stream=stream)
        assert earlier.result().to_bytes() == jobs[1][1]
        assert not stream.query()
    assert later.result() is later.result()
    assert later.result().to_bytes() == jobs[2][1]


def test_a_run_takes_little_more_memory_however_long_it_is(prepared, jobs):
    pool, high = get_scratch_mem_pool(), CudaMemPoolAttribute.AttrUsedMemHigh
    peaks, (values, _) = [], jobs[0]
    for work in (
        lambda: prepared.prove(values, hiding=False),
        *(lambda n=n: [*prepared.prove_each([values] * n, hiding=False)] for n in (2, 5)),
    ):
        before = used_bytes()
        pool.set_attribute(high, 0)
        work()
        peaks.append(pool.get_attribute(high) - before)
    assert peaks[0] < peaks[1] == peaks[2] < 1.2 * peaks[0]


def test_an_error_while_queueing_spoils_no_other_proof(prepared, jobs, stream):
    earlier = prepared.submit(jobs[0][0], hiding=False, stream=stream)
    for stage in "witness", "quotient":
        with pytest.raises(ZeroDivisionError):
            prepared.submit(jobs[1][0], hiding=False, on_stage=lambda s, at=stage: 1 / (s != at))
    later = prepared.submit(jobs[2][0], hiding=False, stream=stream)
    assert [job.result().to_bytes() for job in (earlier, later)] == [jobs[0][1], jobs[2][1]]


def test_a_proof_that_nobody_collects_spoils_no_other(prepared, jobs, stream, held):
    """The next proof takes its memory on the host, which the device has yet to write."""
    first = prepared.prove(jobs[0][0], hiding=False)
    on_device = [DeviceAllocation.from_host(BF, values) for values, _ in jobs[1:]]
    other = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
    with held(stream):
        prepared.submit(on_device[0], hiding=False, stream=stream)
        later = prepared.submit(on_device[1], hiding=False, stream=other)
    device_synchronize()
    assert [first.to_bytes(), later.result().to_bytes()] == [jobs[0][1], jobs[2][1]]


def test_threads_share_a_setup(prepared, jobs):
    def work(job):
        with CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING) as own:
            return [
                p.to_bytes() for p in prepared.prove_each([job[0]] * 2, hiding=False, stream=own)
            ]

    with ThreadPoolExecutor(3) as threads:
        assert [*threads.map(work, jobs)] == [[proof] * 2 for _, proof in jobs]


def test_pending_proofs_outlive_their_setup_and_then_hold_nothing(jobs):
    before, prepared = used_bytes(), setup(built(0), QUICK)
    pending = [prepared.submit(values, hiding=False) for values, _ in jobs]
    prepared.release()
    del pending[2]
    assert [job.result().to_bytes() for job in pending] == [proof for _, proof in jobs[:2]]
    assert used_bytes() == before


def test_a_witness_may_be_pinned_mapped_or_on_the_device(prepared, jobs, tmp_path, stream):
    (values, expected), counts = jobs[1], built(1).multiplicities
    pinned = HostAllocation.alloc(u64, len(values))
    pinned.as_slice()[:] = values
    (tmp_path / "values").write_bytes(b"x" + values.tobytes())
    mapped = np.memmap(tmp_path / "values", np.uint64, "r", offset=1)
    both = DeviceAllocation.from_host(u32, np.concatenate([values.view(np.uint32), counts]))
    words, counted = both.split_at(2 * len(values))

    class Foreign:
        __cuda_array_interface__ = words.transmute(u64).__cuda_array_interface__

    for host in pinned, mapped:
        assert np.shares_memory(Witness(host).values, np.asarray(host))
    for arguments in (pinned,), (mapped, counts), (words.transmute(BF), counted), (Foreign(),):
        assert prepared.prove(*arguments, hiding=False).to_bytes() == expected
    late = DeviceAllocation.alloc(BF, len(values))
    memory_copy_async(late, pinned.as_slice(), stream)  # which the proof's stream must wait for
    assert prepared.prove(late, hiding=False).to_bytes() == expected
    Witness(late, counted).save(tmp_path / "saved")
    assert np.array_equal(Witness.load(tmp_path / "saved").values, values)

    with pytest.raises(WitnessError):
        prepared.prove(DeviceAllocation.from_host(BF, values + np.uint64(1)), hiding=False)
    with pytest.raises(TypeError, match="values holds u32"):
        Witness(both)
    with pytest.raises(ValueError, match="a list of at least"):
        prepared.prove(late[:4], hiding=False)


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", range(3))
def test_the_device_counts_lookups_as_python_does(seed):
    """The tables share entries, and have repeats and edge words. Most lookups find one entry."""
    rng, builder = np.random.default_rng(seed), CircuitBuilder(Geometry(9, 2, 4, 8, 2, 3))
    edges = np.array([0, 1, 2**32 - 2, 2**32, P - 1], np.uint64)
    table = np.unique(rng.choice(edges, (40, 3)), axis=0)
    for part in table[:9], table:
        entries = builder.variables(part[rng.integers(len(part), size=25) * (rng.random(25) < 0.4)])
        builder.lookup(builder.table(part), *(entries[:, j] for j in range(3)))
    circuit = builder.build(64)
    tables = np.hstack([circuit.tables, circuit.tables[:, :5]])
    circuit = with_parts(circuit, tables=tables, multiplicities=None)
    listed, counts = tables.T.tolist(), [0] * tables.shape[1]
    for row in range(circuit.rows):
        for cells in circuit.variables[9:15, row].reshape(2, 3):
            entry = [0 if cell == circuit.EMPTY else circuit.values[cell] for cell in cells]
            counts[listed.index([*entry, circuit.constants[-1, row]])] += 1
    prepared = setup(circuit, QUICK)
    unreduced = np.where(circuit.values < 2**32 - 1, circuit.values + np.uint64(P), circuit.values)
    given = prepared.prove(circuit.values, counts, as_boojum=True)
    assert prepared.prove(unreduced, as_boojum=True).to_bytes() == given.to_bytes()


def test_a_replay_refuses_a_wrong_value_of_the_poseidon2_gate(rng):
    geometry = Geometry(150, 110, 4, 8)  # two repetitions
    circuit = circuits.with_gates(["poseidon2_flattened", "fma"], geometry)
    prepared = setup(circuit, QUICK)
    for _ in range(2):
        verify(prepared.prove(circuit.values, hiding=False), prepared.vk, security_level=6)
    values = circuit.values.copy()
    values[circuit.witnesses[rng.integers(110), 0]] += np.uint64(1)
    with pytest.raises(WitnessError, match="poseidon2_flattened"):
        prepared.prove(values, hiding=False)
