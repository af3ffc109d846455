import copy
import dataclasses
import hashlib
import pickle

import numpy as np
import pytest

from boojum_gpu._device import tuning
from boojum_gpu.fields import BF, VEF, BabyBear, ExtensionField, FieldArray, Fr, KoalaBear
from boojum_gpu.hashes import (
    BLAKE2S_WORK,
    BN254,
    GOLDILOCKS,
    POSEIDON2,
    POSEIDON2_BN254,
    POSEIDON2_BN254_WORK,
    SUITES,
    Suite,
    Transcript,
    _work,
    as_hasher,
)
from cudart_py import upload_scratch
from tests import reference, reference_bn254, reference_plonky3
from tests.reference import P


@pytest.fixture(params=["host", "device"])
def transcript(request, stream):
    return Transcript() if request.param == "host" else Transcript.on_device(stream)


def squeezed(transcript, count):
    return [transcript.squeeze().as_u64() for _ in range(count)]


def after(*values):
    transcript = Transcript()
    transcript.absorb(*values)
    return transcript


def test_the_duplex_sponge(transcript, words):
    state = reference.poseidon2([0] * 12)
    assert squeezed(transcript, 2) == state[:2]
    for length in (1, 7, 8, 30):
        message = words(length)
        transcript.absorb(message[:3], [])
        transcript.absorb(message[3:])
        first = reference.absorb([*message.tolist(), 1], state[8:])
        state = reference.poseidon2(first)
        assert squeezed(transcript, 7) == first[:7]
        transcript.absorb([])
        assert transcript.challenge() == ExtensionField(first[7], state[0])


def test_every_form_of_value_is_its_elements():
    wanted = after([1, 2, 3, 4, 5, P - 1]).challenge()
    for values in (
        (P + 1, BF(2), ExtensionField(3, 4), VEF(5, -1)),
        ([[1, (np.uint8(2),)], range(3, 6)], -1),
        (np.array([[1, 4], [2, 5], [3, -1]]).T,),
        (FieldArray.from_coefficients([[1, 3]], [[2, 4]]), FieldArray([5, -1])),
    ):
        assert after(*values).challenge() == wanted


def test_refused_values_leave_no_trace():
    transcript = Transcript()
    for value in (1.0, [1, 2.0], np.ones(2), "1", b"1", None, Fr(1), {1}):
        with pytest.raises(TypeError, match=r"transcript absorbs|float64"):
            transcript.absorb(7, value)
    for call in (
        lambda: transcript.absorb([1, 2**64]),
        lambda: transcript.query_indexes(1, 3),
        lambda: transcript.query_indexes(1, 2**33),
        lambda: transcript.grind(65),
    ):
        with pytest.raises(ValueError, match=r"must|can be"):
            call()
    assert transcript.challenge() == Transcript().challenge()


def test_a_copy_goes_on_by_itself(transcript):
    transcript.absorb(1)
    twin = transcript.copy()
    twin.absorb(2)
    assert twin.challenge() == pickle.loads(pickle.dumps(after(1, 2))).challenge()
    assert squeezed(transcript, 9) == squeezed(after(1), 9)


@pytest.mark.parametrize("bits", [0, 1, 13, 21, 32])
def test_query_indexes_are_cut_from_the_low_bits(bits):
    low_bits = "".join(f"{word:064b}"[::-1][: 64 - bits] for word in squeezed(after(5), 20))
    wanted = [int("0" + low_bits[i * bits : (i + 1) * bits][::-1], 2) for i in range(20)]
    assert after(5).query_indexes(20, 2**bits) == wanted


def blake2s_digest(seed, nonce):
    message = np.array([*seed, nonce], "<u8").tobytes()
    return int.from_bytes(hashlib.blake2s(message).digest(), "little")


def bn254_digest(seed, nonce):
    return reference_bn254.digest([*seed, nonce % 2**32, nonce >> 32])


@pytest.mark.parametrize(
    ("work", "digest"), [(BLAKE2S_WORK, blake2s_digest), (POSEIDON2_BN254_WORK, bn254_digest)]
)
def test_grinding(work, digest, stream):
    prover, verifier, by_hand = Transcript.on_device(stream, work), Transcript(work), Transcript()
    assert prover.grind(0) == 0
    assert [verifier.check_work(0, nonce) for nonce in (0, 1)] == [True, False]
    nonce, seed = prover.grind(5), squeezed(by_hand, 4)
    assert nonce == next(n for n in range(1000) if digest(seed, n) % 32 == 0)
    for other in (*range(nonce), *range(2**40, 2**40 + 40)):
        assert verifier.copy().check_work(5, other) == (digest(seed, other) % 32 == 0)
    for bits, other in ((5, nonce + 2**64), (5, nonce - 2**64), (2**40, nonce)):
        assert not verifier.copy().check_work(bits, other)
    assert verifier.check_work(5, nonce)
    by_hand.absorb(nonce, 0)
    assert prover.challenge() == verifier.challenge() == by_hand.challenge()


def as_digests(numbers):
    return [[number >> shift & 2**64 - 1 for shift in range(0, 256, 64)] for number in numbers]


class SlowBN254Transcript:
    """Takes one word or one digest at a time."""

    def __init__(self):
        self.state, self.elements, self.place, self.unread = [0, 0, 0], [], 0, []

    def word(self, word):
        if not self.place:
            self.elements.append(0)
        self.elements[-1] += word % P << 64 * self.place
        self.place = (self.place + 1) % 3

    def digest(self, number):
        self.elements.append(number)
        self.place = 0

    def squeeze(self):
        if self.elements or not self.unread:
            message = [*self.elements, 1, 0] if self.elements else self.state[:2]
            for pair in zip(message[::2], message[1::2], strict=False):
                self.state = reference_bn254.permute([*pair, self.state[2]])
            self.elements, self.place = [], 0
            self.unread = [word % P for row in as_digests(self.state[:2]) for word in row[:3]]
        return self.unread.pop(0)


def test_the_bn254_transcript_under_any_order_of_calls(rng, words):
    transcript, slow, messages = BN254.transcript(), SlowBN254Transcript(), words(30).tolist()
    numbers = [0, reference_bn254.Q - 1, 2**192 - 1, P << 64, 3**160]
    for kind, count in rng.integers(0, [3, 8], (150, 2)).tolist():
        transcript.copy().absorb(1)  # which must not reach the element that both have begun
        if kind == 0:
            message = [messages[i] for i in rng.integers(0, len(messages), count)]
            transcript.absorb(message)
            for word in message:
                slow.word(word)
        elif kind == 1:
            cap = [numbers[i] for i in rng.integers(0, len(numbers), count // 2)]
            transcript.absorb_cap(np.array(as_digests(cap), "u8").reshape(-1, 4), POSEIDON2_BN254)
            for number in cap:
                slow.digest(number)
        else:
            assert squeezed(transcript, count) == [slow.squeeze() for _ in range(count)]


@pytest.mark.parametrize(
    ("suite", "hasher"),
    [(GOLDILOCKS, POSEIDON2), (GOLDILOCKS, POSEIDON2_BN254), (BN254, POSEIDON2)],
)
def test_any_other_cap_is_absorbed_as_its_elements(suite, hasher):
    cap, transcript, by_hand = [[1, 2, 2**63, 4]] * 2, suite.transcript(), suite.transcript()
    transcript.absorb_cap(cap, hasher)
    by_hand.absorb(hasher.to_elements(cap))
    assert transcript.challenge() == by_hand.challenge() != suite.transcript().challenge()


@pytest.mark.parametrize("suite", SUITES, ids=repr)
def test_a_cap_of_another_shape_is_refused(suite):
    with pytest.raises(ValueError, match="a digest is a row of 4 words"):
        suite.transcript().absorb_cap([[1, 2, 3]], suite.hasher)


@pytest.mark.parametrize(("suite", "digest"), [(GOLDILOCKS, blake2s_digest), (BN254, bn254_digest)])
def test_a_suites_transcripts_have_its_work(suite, digest, stream):
    prover, verifier = suite.transcript_on_device(stream), suite.transcript()
    nonce, seed = prover.grind(5), squeezed(suite.transcript(), 4)
    assert nonce == next(n for n in range(1000) if digest(seed, n) % 32 == 0)
    assert verifier.check_work(5, nonce)
    assert prover.query_indexes(9, 2**20) == verifier.query_indexes(9, 2**20)


@pytest.mark.parametrize(("suite", "name"), [(GOLDILOCKS, "goldilocks"), (BN254, "bn254")])
def test_a_suite_is_one_immutable_value(suite, name):
    assert suite is Suite.named(name) is copy.deepcopy(suite) is pickle.loads(pickle.dumps(suite))
    with pytest.raises(AttributeError):
        suite.hasher = POSEIDON2
    for changes in {"hasher": POSEIDON2}, {"name": "mine"}:
        with pytest.raises(TypeError, match="the only suites are"):
            dataclasses.replace(suite, **changes)
    with pytest.raises(
        ValueError, match="there is no suite 'keccak'; it must be goldilocks or bn254"
    ):
        Suite.named("keccak")


@pytest.mark.sanitize
@pytest.mark.parametrize("suite", SUITES, ids=repr)
@pytest.mark.parametrize("is_on_device", [True, False])
def test_queued_calls_give_the_hosts_values(suite, is_on_device, rng, words, stream):
    host = suite.transcript()
    queued = suite.transcript_on_device() if is_on_device else suite.transcript()
    steps = [*rng.integers(0, [5, 9], (40, 2)).tolist(), [0, 67], [1, 9], [2, 7]]
    for kind, count in steps:
        on = stream if count % 2 else None
        if kind == 0:
            host.absorb(message := words(count))
            queued.queue_absorb(upload_scratch(BF, message, on), on)
        elif kind == 1:
            hasher = POSEIDON2 if count % 3 == 1 else POSEIDON2_BN254
            host.absorb_cap(cap := words(count, 4) >> np.array([0, 0, 0, 3], "u8"), hasher)
            queued.queue_absorb_cap(upload_scratch(BF, cap.ravel(), on), hasher, on)
        elif kind == 2:
            found = queued.queue_challenges(count, on).to_numpy().ravel()
            assert found.tolist() == squeezed(host, 2 * count)
        elif kind == 3:
            size = 2 ** (4 * count)
            assert queued.queue_indexes(7, size, on).to_numpy().tolist() == host.query_indexes(
                7, size
            )
        else:
            assert host.check_work(count % 3, queued.queue_grind(count % 3, on).to_numpy()[0])
    assert queued.challenge() == host.challenge()
    with pytest.raises(ValueError, match="each digest has 4"):
        queued.queue_absorb_cap(upload_scratch(BF, [1, 2, 3]), suite.hasher)


small_fields = pytest.mark.parametrize("field", [BabyBear, KoalaBear], ids=lambda f: f.NAME)


def is_witness(challenger, bits, witness):
    challenger.observe([witness])
    return challenger.sample() % 2**bits == 0


@small_fields
@pytest.mark.sanitize
@pytest.mark.parametrize("where", ["host", "integer quotients", "FP64 quotients"])
def test_plonky3s_challenger_under_any_order_of_calls(
    field, where, rng, words, stream, monkeypatch
):
    monkeypatch.setattr(tuning, "_has_fast_fp64", lambda device: where == "FP64 quotients")
    verifier, slow = Transcript(field=field), reference_plonky3.Challenger(field.ORDER)
    prover = verifier.copy() if where == "host" else Transcript.on_device(field=field)
    hasher = as_hasher(None, field)
    for kind, count in [*rng.integers(0, [6, 10], (50, 2)).tolist(), [0, 67], [2, 5]]:
        on = stream if count % 2 else None
        prover.copy().absorb(1)
        if kind == 0:
            verifier.absorb(message := words(count))
            prover.queue_absorb(upload_scratch(field, message, on), on)
            slow.observe(message.tolist())
        elif kind == 1:
            verifier.absorb_cap(cap := words(count // 3, 8), hasher)
            prover.queue_absorb_cap(upload_scratch(field, cap.ravel(), on), hasher, on)
            slow.observe(cap.ravel().tolist())
        elif kind == 2:
            wanted = [tuple(slow.sample() for _ in range(4)) for _ in range(count // 2)]
            found = prover.queue_challenges(count // 2, on)
            assert found.dtype is field.Extension
            assert [*map(tuple, found.to_numpy().tolist())] == wanted
            assert [verifier.challenge().words for _ in wanted] == wanted
        elif kind == 3:
            size = 2 ** (count * 10 // 3)
            wanted = [slow.sample() % size for _ in range(3)]
            assert prover.queue_indexes(3, size, on).to_numpy().tolist() == wanted
            assert verifier.query_indexes(3, size) == wanted
        elif kind == 4:
            value = field.Extension(*words(4).tolist())
            verifier.absorb(value, field(count))
            prover.absorb(FieldArray.from_coefficients(*value.coeffs), [count])
            slow.observe([*value.words, count])
        else:
            bits, found = count % 4, prover.queue_grind(count % 4, on)
            (witness,) = found.to_numpy().tolist()
            assert found.dtype is field
            assert not any(is_witness(copy.deepcopy(slow), bits, w) for w in range(witness))
            assert not any(verifier.copy().check_work(bits, w) for w in range(witness))
            for alias in witness + field.ORDER, witness - field.ORDER, witness + 2**32:
                assert not verifier.copy().check_work(bits, alias)
            assert verifier.check_work(bits, witness)
            assert is_witness(slow, bits, witness) if bits else witness == 0
    assert prover.squeeze() == verifier.squeeze() == field(slow.sample())


@small_fields
def test_a_search_that_finds_no_witness(field, monkeypatch):
    """No CPU could try all elements, so the search gets only the first 300."""
    launch, limits = _work._launch_search, []

    def shortened(kernel, seed, bits, limit, *rest):
        limits.append(limit)
        launch(kernel, seed, bits, 300, *rest)

    monkeypatch.setattr(_work, "_launch_search", shortened)
    (word,) = Transcript.on_device(field=field).queue_grind(30).to_numpy().tolist()
    assert word == 2**32 - 1
    assert not Transcript(field=field).check_work(30, word)
    with pytest.raises(ValueError, match=f"no element of {field.NAME} proves 30 bits"):
        Transcript(field=field).grind(30)
    assert limits == [field.ORDER] * 2


@pytest.mark.parametrize("make", [Transcript, Transcript.on_device], ids=["host", "device"])
def test_what_plonky3s_challenger_refuses_leaves_no_trace(make):
    transcript, other = make(field=BabyBear), upload_scratch(KoalaBear, [0] * 8)
    for call in (
        lambda: transcript.absorb(1, [KoalaBear(1)]),
        lambda: transcript.absorb(KoalaBear.Extension.ONE),
        lambda: transcript.absorb(FieldArray([1], KoalaBear)),
        lambda: transcript.absorb_cap([[0] * 8], as_hasher(None, KoalaBear)),
        lambda: transcript.queue_absorb(other),
        lambda: transcript.queue_absorb_cap(other, None),
    ):
        with pytest.raises(TypeError, match=r"KoalaBear.*BabyBear"):
            call()
    for call in (
        lambda: transcript.absorb(1, 2**32),
        lambda: transcript.absorb_cap([[0] * 4], None),
        lambda: transcript.query_indexes(1, 2**31),
        lambda: transcript.queue_indexes(1, 2**31),
        lambda: transcript.grind(31),
        lambda: transcript.check_work(31, 0),
    ):
        with pytest.raises(ValueError, match=r"must|can be|row of 8"):
            call()
    assert transcript.challenge() == Transcript(field=BabyBear).challenge()
    with pytest.raises(TypeError, match="a transcript over BabyBear takes none"):
        make(work=BLAKE2S_WORK, field=BabyBear)
    with pytest.raises(TypeError, match="field must be one of"):
        make(field=Fr)
