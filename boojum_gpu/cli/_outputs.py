"""The folder of one proof, whose files are replaced together, and only if they are ours."""

import fcntl
import hashlib
import itertools
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from boojum_gpu.cli._folders import require_writable
from boojum_gpu.cli._inputs import sha256
from boojum_gpu.cli._record import Record, load_record
from boojum_gpu.files import draft_beside, drafting
from boojum_gpu.prover import FormatError, GateSet, Proof, VerificationKey

_RECORD = "job.json"
_JSON_TYPES: dict[str, type[VerificationKey | GateSet | Proof]] = {
    "vk.json": VerificationKey,
    "gates.json": GateSet,
    "proof.json": Proof,
}
_PROOFS = "proof.json", "proof.bin"
# Files arrive in this order and leave in the reverse one. So even if the process is killed between
# two renames, a proof lies only beside its own key, and the record accounts for all that is there.
_ORDER = _RECORD, "vk.json", "vk.bin", "gates.json", "public_values.json", *_PROOFS
_REMEDY = "Choose another --out"


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def file_sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """The folder of one proof. It need not exist, may be a link, and may hold other files."""

    def __init__(self, path: Path, outputs: Sequence[str]) -> None:
        self.path, self._outputs = path, outputs

    def check(self) -> None:
        """Raise ``ValueError`` now if ``publish`` would refuse later."""
        require_writable(self.path, _REMEDY)
        if self.path.exists():
            with self._locked():
                self._inspect()

    def holds(self, wanted: Record) -> bool:
        """Tell whether the outputs of that job are all here, as they were written."""
        if not self.path.exists():
            return False
        with self._locked():
            record, present, changed = self._inspect()
        if record is None or not record.outputs:
            return False
        return not changed and {*record.outputs} <= {*present} and record.fulfils(wanted)

    def describe_kept(self, wanted: Record | None) -> str:
        """Return a note on the earlier proof for the message of a failed job, if there is one.

        ``wanted`` is None if the job's files could not be read.
        """
        try:
            record, present, _ = self._inspect()
            if not {*_PROOFS} & {*present}:
                return ""
            if wanted and self.holds(wanted):
                state = "is of this circuit and these options"
            else:
                state = "is stale" if wanted and record and record.outputs else "may be stale"
        except (ValueError, OSError):
            return ""  # that proof is not ours
        return f"{self.path} keeps an earlier proof, which {state}"

    def publish(self, record: Record, files: Mapping[str, bytes]) -> None:
        """Write all of the files and their record, or none."""
        digests = {name: sha256(content) for name, content in files.items()}
        contents = {_RECORD: replace(record, outputs=digests).to_bytes(), **files}
        try:
            if self.path.exists() or not self._create(contents):
                self._update(contents)
        except OSError as error:  # its file name would be that of a draft
            raise OSError(error.errno, error.strerror, os.fspath(self.path)) from None

    def _create(self, contents: Mapping[str, bytes]) -> bool:
        """Create the folder in one rename. Return False if another process has created it first."""
        draft = draft_beside(self.path)
        draft.mkdir(parents=True)
        try:
            for name, content in contents.items():
                _write_durably(draft / name, content)
            try:
                draft.rename(self.path)
            except OSError:
                if not self.path.is_dir():
                    raise
                return False
            return True
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _update(self, contents: Mapping[str, bytes]) -> None:
        """Replace the files of an existing folder, and keep those that a user has changed.

        Earlier outputs in the other format go too, so that the folder never has two proofs.
        """
        targets = {name: Path(os.path.realpath(self.path / name)) for name in _ORDER}
        with ExitStack() as stack:
            new = [name for name in _ORDER if name in contents]
            drafts = {name: stack.enter_context(drafting(targets[name])) for name in new}
            for name, draft in drafts.items():
                _write_durably(draft, contents[name])
            stack.enter_context(self._locked())
            _, present, changed = self._inspect()
            old = {
                name: (_free_name if name in changed else draft_beside)(targets[name])
                for name in reversed(present)
            }
            _rename_all(
                [(targets[name], aside) for name, aside in old.items()]
                + [(drafts[name], targets[name]) for name in new]
            )
            for name, aside in old.items():
                if name in changed:
                    message = f"{self.path / name} had been changed, and is kept as {aside.name}"
                    warnings.warn_explicit(message, UserWarning, __file__, 0)
                else:
                    aside.unlink()

    def _inspect(self) -> tuple[Record | None, list[str], set[str]]:
        """Return the record, the files to replace, and those of them that have changed since.

        It refuses a foreign file that is in the way.
        """
        record = None
        if self._existing([_RECORD]):
            try:
                record = load_record(self.path / _RECORD)
            except FormatError:
                raise _foreign_file_error(self.path / _RECORD) from None
        recorded = record.output_names if record else ()
        present = self._existing([*self._outputs, *recorded])
        if foreign := [name for name in present if name not in (recorded or _JSON_TYPES)]:
            raise _foreign_file_error(self.path / foreign[0])
        if record and record.outputs:
            changed = {n for n in present if file_sha256(self.path / n) != record.outputs[n]}
        else:  # with no digests on record, our files are told by their form, which is not Rust's
            changed = {name for name in present if not _is_as_saved(self.path / name)}
        if not record and present and (changed or len(present) < len(_JSON_TYPES)):
            raise _foreign_file_error(self.path / min(changed or present))
        return record, [_RECORD, *present] if record else present, changed

    def _existing(self, names: Sequence[str]) -> list[str]:
        """Return those that are here, in the order of their arrival. Each must be replaceable."""
        paths = [self.path / n for n in _ORDER if n in names and (self.path / n).exists()]
        for path in paths:
            if not (path.is_file() and os.access(path, os.W_OK)):
                raise ValueError(f"{path} would be replaced, but is not a writable file. {_REMEDY}")
        return [path.name for path in paths]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _foreign_file_error(path: Path) -> ValueError:
    return ValueError(
        f"{path} would be replaced, but is not known as this command's output. Move it, or choose"
        " another --out"
    )


def _is_as_saved(path: Path) -> bool:
    """Tell whether the file has exactly the bytes that saving its content would give."""
    try:
        return _JSON_TYPES[path.name].load(path).to_bytes() == path.read_bytes()
    except FormatError:
        return False


def _free_name(path: Path) -> Path:
    """Return the first unused name of the form ``NAME.kept-N``."""
    names = (path.with_name(f"{path.name}.kept-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _rename_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Move each source to its target, where nothing lies by then. A failure undoes them all."""
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if not source.exists():
                target.rename(source)
        raise
