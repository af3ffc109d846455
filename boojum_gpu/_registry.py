"""Rust's traits with one implementation for each element type."""

from typing import Any, ClassVar

from cudart_py._core.elements import Element, as_element


class Registry:
    """A subclass is one trait, and lists its implementations in ``_impls``."""

    _impls: ClassVar[dict[Any, Any]]

    @classmethod
    def supported_types(cls) -> tuple[Element, ...]:
        return tuple(cls._impls)

    @classmethod
    def _impl_for(cls, dtype: Any) -> Any:
        element = as_element(dtype)
        if element not in cls._impls:
            names = ", ".join(known.name for known in cls._impls)
            raise TypeError(f"{cls.__name__} is not implemented for {element.name}, only {names}")
        return cls._impls[element]
