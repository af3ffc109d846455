"""What goes into a compiler and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Source:
    text: str
    name: str
    options: tuple[str, ...]
    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]  # each NAME or NAME=value

    @property
    def labelled_text(self) -> str:
        """The text, so that a compiler's log calls it by its name."""
        escaped = self.name.replace("\\", "\\\\").replace('"', '\\"')
        return f'#line 1 "{escaped}"\n{self.text}'


@dataclass(frozen=True)
class Image:
    """Loadable code. The tables map C++ names to the names that the loader knows."""

    code: bytes
    kernels: dict[str, str]
    symbols: dict[str, str]
    log: str


class Compiler(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the compiler's build or target does. Finding it runs no compiler."""

    def compile(self, source: Source, kernels: Sequence[str], symbols: Sequence[str]) -> Image:
        """Compile ``source`` and instantiate the given names, or raise ``CompileError``."""
