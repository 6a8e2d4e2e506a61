"""Finished replicates, kept on disk until their study ends, so that it can be resumed."""

import io
import shutil
import time
import uuid
import zipfile
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np

from pointpost.common.machine import cache_folder
from pointpost.common.output import write_file
from pointpost.studies.replicates import Outcome
from pointpost.studies.runs import versions

EVERY_SECONDS = 2.0  # at most this much work is lost if the process is killed
KEPT_SECONDS = 30 * 24 * 3600  # a study left for a month has been given up


class Checkpoint:
    """A context that holds the replicates finished so far, and saves new ones on the way."""

    def __init__(self, identity: str) -> None:
        self.folder = _folder(identity)
        self.outcomes: dict[int, Outcome] = {}
        self._unsaved: list[int] = []
        self._saved_at = time.monotonic()
        for path in self.folder.glob("*.npz"):
            with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):  # it is fitted again
                self.outcomes |= _read(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error or self.folder.exists():  # a study that ended within moments needs no saving
            self._save()

    def add(self, batch: dict[int, Outcome]) -> None:
        self.outcomes |= batch
        self._unsaved += batch
        if time.monotonic() - self._saved_at > EVERY_SECONDS:
            self._save()

    def _save(self) -> None:
        arrays = {
            f"{replicate} {name}": array
            for replicate in self._unsaved
            for name, array in self.outcomes[replicate].items()
        }
        if arrays:
            np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
            with suppress(OSError):  # a full disk costs the safety net, not the study
                write_file(self.folder / f"{uuid.uuid4().hex}.npz", buffer.getvalue())
        self._unsaved, self._saved_at = [], time.monotonic()


def forget(identity: str) -> None:
    """Remove a study's saved replicates, and those of studies given up long ago."""
    own = _folder(identity)
    for folder in own.parent.glob("*"):
        with suppress(OSError):  # another process may be removing it too
            if folder == own or time.time() - folder.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(folder)


def _folder(identity: str) -> Path:
    key = sha256(f"{identity} {versions()} {_code()}".encode()).hexdigest()[:32]
    return cache_folder() / "unfinished" / key


def _read(path: Path) -> dict[int, Outcome]:
    outcomes: dict[int, Outcome] = {}
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        for key, array in arrays.items():
            replicate, name = key.split(" ", 1)
            outcomes.setdefault(int(replicate), {})[name] = array
    return outcomes


@cache
def _code() -> str:
    """Replicates fitted by other code must not be mixed in."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
