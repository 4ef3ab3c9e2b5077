"""An output file: written atomically, and replaced only if it is unchanged since we wrote it."""

import errno
import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..errors import InvalidRequest

PRIVATE_MODE = 0o600


@dataclass(frozen=True, slots=True)
class OutputFile:
    path: Path
    input_path: Path | None = None
    overwrite: bool = False
    overwrite_option: str = "--overwrite"
    """The caller's name for `overwrite`, for error messages."""

    max_mode: int = 0o666

    def get_sidecar_path(self, suffix: str) -> Path:
        """Return a hidden sibling. The name is hashed, as it may be too long to extend."""
        target = self.path.resolve()
        name_hash = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]
        return target.with_name(f".howsure-{name_hash}{suffix}")

    def check_writable(self) -> None:
        path, fix = self.path, f"Choose another output, or use {self.overwrite_option}."
        with self.translate_os_errors():
            if not path.resolve().parent.is_dir():
                raise InvalidRequest(f"The directory {path.parent} does not exist. Create it.")
            if path.exists() and not path.is_file():
                raise InvalidRequest(f"{path} is a directory or a device. Name a file to write.")
            if self.overwrite or not path.exists() or not path.stat().st_size:
                return
            if self.input_path and self.input_path.exists() and path.samefile(self.input_path):
                raise InvalidRequest(f"{path} is the input file. {fix}")
            if not (digest_path := self.get_sidecar_path(".sha256")).exists():
                raise InvalidRequest(f"{path} exists, and has no record of being an output. {fix}")
            if digest_path.read_bytes() != _compute_digest(path):
                raise InvalidRequest(f"{path} has been modified since howsure wrote it. {fix}")

    def write(self, write_content: Callable[[BinaryIO], object]) -> None:
        self.check_writable()
        with self.translate_os_errors():
            target = self.path.resolve()
            # A process that was killed while writing leaves its temporary file.
            for stale_path in target.parent.glob(self.get_sidecar_path("-*.tmp").name):
                stale_path.unlink(missing_ok=True)
            temporary_path = self.get_sidecar_path(f"-{secrets.token_hex(4)}.tmp")
            try:
                with self._create_file(temporary_path) as file:
                    write_content(file)
                    file.flush()
                    os.fsync(file.fileno())
                digest = _compute_digest(temporary_path)
                # Writing a large file takes long enough for someone to save the existing one.
                self.check_writable()
                temporary_path.replace(target)
            finally:
                temporary_path.unlink(missing_ok=True)
        # The output is complete. Without its digest, replacing it only requires `overwrite`.
        with suppress(OSError):
            (digest_path := self.get_sidecar_path(".sha256")).unlink(missing_ok=True)
            with self._create_file(digest_path) as file:
                file.write(digest)

    @contextmanager
    def translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            fix = "Free some disk space" if is_full else "Close it if open, or choose another path"
            cause = error.strerror or error
            raise InvalidRequest(f"Cannot write {self.path}: {cause}. {fix}.") from None

    @contextmanager
    def _create_file(self, path: Path) -> Iterator[BinaryIO]:
        """Others get no permission that the input, or the file being replaced, denies them."""
        limits = [p.stat() for p in (self.input_path, self.path) if p and p.exists()]
        mode = self.max_mode
        for limit in limits:
            mode &= limit.st_mode | PRIVATE_MODE
        with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
            created = path.stat()
            # The umask applies to a new output only.
            mode = mode if self.path.exists() else created.st_mode & 0o777
            if any(limit.st_gid != created.st_gid for limit in limits):
                # Members of a different group get only the permissions of others.
                mode &= 0o707 | (mode & 0o007) << 3
            # File systems such as FAT have no modes.
            with suppress(PermissionError):
                path.chmod(mode)
            yield file


def _compute_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
