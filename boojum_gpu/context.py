"""This is boojum-cuda's context. No operation here needs one, and no result depends on one."""

from __future__ import annotations

from typing import Self

from boojum_gpu._primitives.powers import Exponents, root_power, write_powers
from boojum_gpu.fields import BF, GENERATOR, OMEGA_LOG_ORDER, P
from cudart_py import CudaStream, CudaStreamCreateFlags, DeviceAllocation
from cudart_py.checks import integer
from cudart_py.library import Closing, DeviceLifetime, NoConstructor

__all__ = ["OMEGA_LOG_ORDER", "Context"]


class Context(NoConstructor, Closing):
    """Owns ten tables of ``BF`` on the device that was current when it was made.

    Each is filled on first access, which waits for it. Below, a and b are the two arguments of
    ``create``, ω_k is the root of order 2^k, and g is 7.
    """

    _a: int
    _b: int
    _lifetime: DeviceLifetime
    _tables: dict[tuple[int, int, bool], DeviceAllocation]
    _COMES_FROM = "Context.create()"

    @classmethod
    def create(cls, powers_of_w_coarse_log_count: int, powers_of_g_coarse_log_count: int) -> Self:
        context, bits = object.__new__(cls), OMEGA_LOG_ORDER
        context._a = integer(
            "powers_of_w_coarse_log_count", powers_of_w_coarse_log_count, 0, bits - 1
        )
        context._b = integer("powers_of_g_coarse_log_count", powers_of_g_coarse_log_count, 0, bits)
        context._lifetime, context._tables = DeviceLifetime("context"), {}
        return context

    def destroy(self) -> None:
        """Free the tables."""
        self._lifetime.close("destroyed")
        while self._tables:
            self._tables.popitem()[1].free()

    def _close(self) -> None:
        self.destroy()

    def _check_open(self) -> None:
        self._lifetime.check_open()

    def _table(self, base: int, bits: int, is_reversed: bool) -> DeviceAllocation:
        self._check_open()
        key = base, bits, is_reversed
        if key not in self._tables:
            # A stream of its own is outside any capture, and the table is complete for every user.
            with (
                self._lifetime.on_its_device(),
                CudaStream.create_with_flags(CudaStreamCreateFlags.NON_BLOCKING) as stream,
            ):
                table = DeviceAllocation.alloc(BF, 1 << bits)
                write_powers(base, Exponents(0, bits, is_reversed), table, stream)
                stream.synchronize()
            self._tables.setdefault(key, table)
        return self._tables[key]

    @property
    def powers_of_w_fine(self) -> DeviceAllocation:
        """The table holds ω_30^i for i < 2^(30 - a)."""
        return self._table(root_power(BF, OMEGA_LOG_ORDER, 1), OMEGA_LOG_ORDER - self._a, False)

    @property
    def powers_of_w_coarse(self) -> DeviceAllocation:
        """The table holds ω_a^i for i < 2^a."""
        return self._table(root_power(BF, self._a, 1), self._a, False)

    @property
    def powers_of_w_fine_bitrev_for_ntt(self) -> DeviceAllocation:
        """The table holds ω_30^rev(i) for i < 2^(29 - a)."""
        return self._table(root_power(BF, OMEGA_LOG_ORDER, 1), OMEGA_LOG_ORDER - 1 - self._a, True)

    @property
    def powers_of_w_coarse_bitrev_for_ntt(self) -> DeviceAllocation:
        """The table holds ω_(a+1)^rev(i) for i < 2^a."""
        return self._table(root_power(BF, self._a + 1, 1), self._a, True)

    @property
    def powers_of_w_inv_fine_bitrev_for_ntt(self) -> DeviceAllocation:
        """The table holds ω_30^-rev(i) for i < 2^(29 - a)."""
        return self._table(root_power(BF, OMEGA_LOG_ORDER, -1), OMEGA_LOG_ORDER - 1 - self._a, True)

    @property
    def powers_of_w_inv_coarse_bitrev_for_ntt(self) -> DeviceAllocation:
        """The table holds ω_(a+1)^-rev(i) for i < 2^a."""
        return self._table(root_power(BF, self._a + 1, -1), self._a, True)

    @property
    def powers_of_g_f_fine(self) -> DeviceAllocation:
        """The table holds g^i for i < 2^(30 - b)."""
        return self._table(GENERATOR, OMEGA_LOG_ORDER - self._b, False)

    @property
    def powers_of_g_f_coarse(self) -> DeviceAllocation:
        """The table holds g^(i 2^(30 - b)) for i < 2^b."""
        return self._table(pow(GENERATOR, 1 << OMEGA_LOG_ORDER - self._b, P), self._b, False)

    @property
    def powers_of_g_i_fine(self) -> DeviceAllocation:
        """The table holds g^-i for i < 2^(30 - b)."""
        return self._table(pow(GENERATOR, -1, P), OMEGA_LOG_ORDER - self._b, False)

    @property
    def powers_of_g_i_coarse(self) -> DeviceAllocation:
        """The table holds g^(-i 2^(30 - b)) for i < 2^b."""
        return self._table(pow(GENERATOR, -1 << OMEGA_LOG_ORDER - self._b, P), self._b, False)
