"""The fields. Each class is an element type of slices, and its instances are values on the host."""

from typing import Any, ClassVar

from boojum_gpu._bits import log2_exact
from boojum_gpu.fields._elements import BaseElement, ExtensionElement, Field
from boojum_gpu.fields._values import Integer, PrimeFieldValue, set_words
from cudart_py.checks import U64_MAX


class GoldilocksField(BaseElement):
    """The field of order 2^64 - 2^32 + 1, with boojum's constants."""

    __slots__ = ()
    NAME, name = "Goldilocks", "BF"
    ORDER, GENERATOR, NON_RESIDUE = 2**64 - 2**32 + 1, 7, 7


class _GoldilocksExtension(ExtensionElement):
    __slots__ = ()
    Base = GoldilocksField

    def __init__(self, c0: Integer | GoldilocksField, c1: Integer | GoldilocksField) -> None:
        if type(c0) is int and type(c1) is int and 0 <= c0 | c1 <= U64_MAX:
            set_words(self, (c0, c1))
        else:
            super().__init__(c0, c1)

    @property
    def coeffs(self) -> tuple[GoldilocksField, GoldilocksField]:
        c0, c1 = self._words
        return GoldilocksField(c0), GoldilocksField(c1)


class ExtensionField(_GoldilocksExtension):
    """The values c0 + c1 u, where u^2 = 7. In memory the two coefficients lie side by side."""

    __slots__ = ()
    name = "ExtensionField"


class VectorizedExtensionField(_GoldilocksExtension):
    """The values of ``ExtensionField``, where a column in memory is all its c0, then all its c1.

    So a slice of them can be cut only between columns, and raises if it is cut through one.
    """

    __slots__ = ()
    name, IS_VECTORIZED = "VEF", True


class BabyBear(BaseElement):
    """The field of order 2^31 - 2^27 + 1, with Plonky3's constants."""

    __slots__ = ()
    NAME = name = "BabyBear"
    ORDER, GENERATOR, NON_RESIDUE = 2**31 - 2**27 + 1, 31, 11


class BabyBearExtension(ExtensionElement):
    """The values c0 + c1 u + c2 u^2 + c3 u^3, where u^4 = 11."""

    __slots__ = ()
    name, Base = "BabyBearExtension", BabyBear


class VectorizedBabyBearExtension(ExtensionElement):
    """The values of ``BabyBearExtension``, with a column in memory for each coefficient."""

    __slots__ = ()
    name, Base, IS_VECTORIZED = "VectorizedBabyBearExtension", BabyBear, True


class KoalaBear(BaseElement):
    """The field of order 2^31 - 2^24 + 1, with Plonky3's constants."""

    __slots__ = ()
    NAME = name = "KoalaBear"
    ORDER, GENERATOR, NON_RESIDUE = 2**31 - 2**24 + 1, 3, 3


class KoalaBearExtension(ExtensionElement):
    """The values c0 + c1 u + c2 u^2 + c3 u^3, where u^4 = 3."""

    __slots__ = ()
    name, Base = "KoalaBearExtension", KoalaBear


class VectorizedKoalaBearExtension(ExtensionElement):
    """The values of ``KoalaBearExtension``, with a column in memory for each coefficient."""

    __slots__ = ()
    name, Base, IS_VECTORIZED = "VectorizedKoalaBearExtension", KoalaBear, True


class Fr(PrimeFieldValue):
    """BN254's scalar field. In memory a value is in Montgomery form, as four words, low first."""

    __slots__ = ()
    ORDER = 21888242871839275222246405745257275088548364400416034343698204186575808495617
    _MAX_WORD = ORDER - 1
    name: ClassVar[str] = "Fr"
    itemsize: ClassVar[int] = 32

    @staticmethod
    def host_shape(n: int) -> tuple[int, ...]:
        return (n, 4)

    @classmethod
    def pack(cls, value: Any) -> bytes:
        return ((int(cls(value)) << 256) % cls.ORDER).to_bytes(32, "little")


Fr.ZERO, Fr.ONE = Fr(0), Fr(1)

FIELDS: tuple[Field, ...] = GoldilocksField, BabyBear, KoalaBear

# boojum's names, and the constants of its field.
Goldilocks = GoldilocksField
BaseField = GoldilocksField
BF = GoldilocksField
VEF = VectorizedExtensionField
P, GENERATOR, NON_RESIDUE = BF.ORDER, BF.GENERATOR, BF.NON_RESIDUE
TWO_ADICITY, OMEGA_LOG_ORDER = BF.TWO_ADICITY, BF.MAX_LOG_SIZE


def root_of_unity(log_order: int) -> int:
    """Return boojum's root of unity of order ``2**log_order``."""
    return BF.root_of_unity(log_order)


def domain_generator_for_size(size: int) -> GoldilocksField:
    """Return boojum's root of unity of order ``size``, a power of two up to 2^32."""
    return GoldilocksField(root_of_unity(log2_exact("size", size, TWO_ADICITY)))
