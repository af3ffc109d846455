"""Eight threads on their own streams do random things, and check every result.

`make soak` runs it for five minutes, by setting SOAK_SECONDS; that needs Linux, and the device to
itself. Otherwise it takes a few steps.
"""

import collections
import ctypes
import functools
import gc
import mmap
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from boojum_gpu import BF
from boojum_gpu.commitment import commit, verify_openings
from boojum_gpu.ntt import batch_ntt_in_place
from boojum_gpu.ops_complex import batch_inv
from boojum_gpu.ops_cub.device_radix_sort import sort_keys
from boojum_gpu.ops_cub.device_scan import BatchStrategy, ScanOperation, batch_scan_in_place
from boojum_gpu.ops_simple import mul_into_x
from boojum_gpu.prover import setup, verify
from cudart_py import (
    CudaError,
    CudaErrorCode,
    CudaMemPoolAttribute,
    CudaStream,
    CudaStreamCreateFlags,
    DeviceAllocation,
    HostAllocation,
    alloc_scratch,
    device_synchronize,
    get_scratch_mem_pool,
    launch_host_fn,
    memory_copy_async,
    memory_get_info,
    memory_upload,
    u8,
    u32,
)
from tests import reference
from tests.boojum_gpu.prover import circuits
from tests.conftest import BACKEND
from tests.reference import P
from tests.support import raises_code

SECONDS, THREADS, STEPS = float(os.environ.get("SOAK_SECONDS", 0)), 8, 12
LOG_SIZE = 22 if BACKEND == "cuda" else 13
OWNS_THE_DEVICE = SECONDS > 0  # the short form shares it with other tests
CROWDED = threading.Lock()
M_MMAP_THRESHOLD = -3


def require_out_of_memory(error):
    if not (OWNS_THE_DEVICE and error.code == CudaErrorCode.ErrorMemoryAllocation):
        raise error


class Actor:
    """Each step returns a check, which runs some steps later, so that much work is in flight."""

    def __init__(self, seed):
        self.choices, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.new_stream()

    def size(self):
        return self.choices.randint(1, 1 << self.choices.randint(0, LOG_SIZE))

    def allocate(self, dtype, count):
        if self.choices.random() < 0.2:
            return DeviceAllocation.alloc(dtype, count)
        return alloc_scratch(dtype, count, self.stream)

    def upload(self, dtype, array):
        target = self.allocate(dtype, array.size)
        self.choices.choice([memory_copy_async, memory_upload])(target, array, self.stream)
        return target

    def new_stream(self):
        self.stream = CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING)
        return lambda stream=self.stream: stream.synchronize() is None

    def transform(self):
        log_n, inverse = self.choices.choice([3, 9, 13]), self.choices.random() < 0.5
        column, wanted = known_transform(log_n, inverse)
        count = 1 + (self.size() >> log_n)
        data = self.upload(BF, np.tile(column, count))
        batch_ntt_in_place(data, log_n, count, 0, len(column), False, inverse, 1, 1, self.stream)
        return lambda: (data.to_numpy().reshape(count, -1) == wanted).all()

    def scan(self):
        values = self.numbers.integers(0, 2**32, (3, self.size()), np.uint32)
        data, strategy = self.upload(u32, values), self.choices.choice([*BatchStrategy])
        mode = ScanOperation.Sum, True, False
        batch_scan_in_place(*mode, 3, None, data, self.stream, strategy=strategy)
        return lambda: np.array_equal(data.to_numpy(), values.cumsum(1, np.uint32).ravel())

    def sort(self):
        keys = self.numbers.integers(0, 2**32, self.size(), np.uint32)
        result = self.allocate(u32, len(keys))
        sort_keys(False, None, self.upload(u32, keys), result, 0, 32, self.stream)
        return lambda: np.array_equal(result.to_numpy(), np.sort(keys))

    def invert(self):
        values = self.upload(BF, self.numbers.integers(1, P, self.size(), np.uint64))
        products = self.allocate(BF, len(values))
        batch_inv(values, products, self.stream)
        mul_into_x(products, values, self.stream)
        return lambda: (products.to_numpy() == 1).all()

    def commit(self):
        """A constant column has the same value in every leaf."""
        constants = self.numbers.integers(0, P, 3, np.uint64)
        rows = 1 << self.size().bit_length() // 2
        made = commit(constants.repeat(rows).reshape(3, rows), 2, 1, self.stream)

        def check():
            (opening,) = openings = made.open([rows])
            is_right = np.array_equal(opening.leaf_elements, constants)
            return is_right and verify_openings(
                made.cap, [rows], openings, width=3, depth=made.depth
            )

        return check

    def prove(self):
        """All threads share the setup, and now and then one takes it off the device."""
        prepared, values, wanted = known_proof()
        if self.choices.random() < 0.05:
            prepared.release()
        pending = prepared.submit(values, hiding=False, stream=self.stream)
        return lambda: pending.result().to_bytes() == wanted

    def host_function(self):
        values, seen = self.numbers.integers(0, 256, self.size(), np.uint8), []
        pinned, stream = HostAllocation.alloc(u8, len(values)), self.stream
        memory_copy_async(pinned, self.upload(u8, values), stream)
        launch_host_fn(stream, lambda view=np.asarray(pinned): seen.append(view.copy()))  # noqa: B008
        return lambda: stream.synchronize() is None and np.array_equal(seen, [values])

    def drop_in_flight(self):
        """Were the memory reused too early, another step's result would be wrong."""
        self.choices.choice([self.transform, self.scan, self.invert])()
        return lambda: True

    def ask_too_much(self):
        with raises_code(CudaErrorCode.ErrorMemoryAllocation):
            self.allocate(u8, 2 * memory_get_info()[1])
        return lambda: True

    def fill_the_device(self):
        """For a moment, any allocation of any thread may fail, in the middle of an operation."""
        if OWNS_THE_DEVICE and CROWDED.acquire(blocking=False):
            taken = []
            try:
                get_scratch_mem_pool().trim_to(0)
                while (free := memory_get_info()[0]) > 2**12:
                    taken.append(
                        DeviceAllocation.alloc(u8, free // 2 if taken else free - free // 64)
                    )
            except CudaError as error:
                require_out_of_memory(error)
            time.sleep(0.2)
            del taken
            CROWDED.release()
        return self.invert()


STEP_WEIGHTS = dict.fromkeys([Actor.transform, Actor.scan, Actor.sort, Actor.invert], 8)
STEP_WEIGHTS |= {Actor.commit: 4, Actor.host_function: 8, Actor.drop_in_flight: 4}
STEP_WEIGHTS |= {
    Actor.prove: 1,
    Actor.new_stream: 2,
    Actor.ask_too_much: 1,
    Actor.fill_the_device: 0.1,
}


@functools.cache
def known_transform(log_n, inverse):
    column = np.random.default_rng(log_n).integers(0, 2**64, 1 << log_n, np.uint64)
    return column, np.array(reference.ntt(column.tolist(), False, inverse, 1, 1), np.uint64)


@functools.cache
def known_proof():
    circuit = circuits.like_the_scheduler(2**14) if OWNS_THE_DEVICE else circuits.small()
    prepared = setup(circuit, circuits.QUICK)
    proof = prepared.prove(circuit.values, hiding=False)
    verify(proof, prepared.vk, security_level=6)
    return prepared, circuit.values, proof.to_bytes()


def act(seed, seconds):
    """Returns how many results were right, and how many steps or checks found no memory."""
    actor, waiting, end = Actor(seed), collections.deque(), time.monotonic() + seconds
    counts = collections.Counter()
    while waiting or counts.total() < STEPS or time.monotonic() < end:
        is_over = counts.total() >= STEPS and time.monotonic() >= end
        try:
            if len(waiting) > (0 if is_over else actor.choices.randint(0, 6)):
                step, check = waiting.popleft()
                assert check(), f"{step.__name__} gave a wrong result, with the seed {seed}"
                counts["right"] += 1
            else:
                (step,) = actor.choices.choices([*STEP_WEIGHTS], STEP_WEIGHTS.values())
                waiting.append((step, step(actor)))
        except CudaError as error:
            require_out_of_memory(error)
            counts["no memory"] += 1
    return counts


def phase(number, seconds):
    """Runs all threads, and then measures what is still held."""
    seeds, pool = range(number * THREADS, (number + 1) * THREADS), get_scratch_mem_pool()
    prepared, *_ = known_proof()
    with ThreadPoolExecutor(THREADS) as threads:
        counts = sum(threads.map(act, seeds, [seconds] * THREADS), collections.Counter())
    prepared.release()
    for _ in range(2):
        device_synchronize()
        gc.collect()
        Actor(0).ask_too_much()  # which empties the library's caches and its pool
    held = {**counts, "pooled": pool.get_attribute(CudaMemPoolAttribute.AttrUsedMemCurrent)}
    if OWNS_THE_DEVICE:
        # The driver keeps memory of past streams for a while. So always measure with it all in use.
        streams = [CudaStream.create() for _ in range(512)]
        ctypes.CDLL(None).malloc_trim(0)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        free, total = memory_get_info()
        del streams
        held |= {"device": total - free, "host": pages * mmap.PAGESIZE}
        print(held := {**held, "objects": sys.getallocatedblocks()})
    return held


@pytest.mark.timeout(SECONDS + 600)
def test_soak():
    if OWNS_THE_DEVICE:  # Otherwise glibc raises it, and then each thread keeps freed arrays.
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**17)
    count = 5 if OWNS_THE_DEVICE else 2
    first, *_, last = phases = [phase(number, SECONDS / count) for number in range(count)]
    assert last["pooled"] <= first["pooled"]
    if OWNS_THE_DEVICE:  # Only then has the first phase loaded every kernel.
        assert 0 < sum(held.get("no memory", 0) for held in phases) < last["right"]
        assert last["device"] <= first["device"] + 2**25
        assert last["host"] <= first["host"] + 2**25
        assert last["objects"] <= first["objects"] * 1.02
