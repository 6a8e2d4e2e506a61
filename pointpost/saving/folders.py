"""A result's folder: what goes in it, and when an earlier result there may be replaced."""

import json
import math
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock

from pointpost.common.errors import InputError
from pointpost.common.machine import cache_folder
from pointpost.common.output import write_files
from pointpost.core.records import Finding
from pointpost.saving import storage

OWN_FILES = ("result.nc", "report.html", "estimates.csv", "finding.json", "predictions.csv")


def check(folder: Path, identity: str, force: bool) -> bool:
    """Refuse a folder that cannot take the run. Returns whether it holds some other run."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder, so the results cannot go into {folder}.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only, so the results cannot go into {folder}.")
    present = [name for name in OWN_FILES if (folder / name).exists()]
    other = bool(present) and storage.saved_identity(folder / "result.nc") != identity
    if other and not force:
        raise InputError(
            f"{folder} holds a different run ({', '.join(present)}). "
            "Choose another folder, or replace it with force=True (--force)."
        )
    return other


def write(folder: Path, identity: str, force: bool, files: Mapping[str, bytes]) -> None:
    """Two runs take turns, so a folder never holds a mix of both."""
    # Folders share 256 locks, so that lock files neither pile up nor lie among the results.
    lock = cache_folder() / "locks" / sha256(bytes(folder.resolve())).hexdigest()[:2]
    with ExitStack() as held:
        with suppress(OSError):  # without a cache there is no lock, and the result is still saved
            held.enter_context(FileLock(lock))
        replacing = check(folder, identity, force) and (folder / "result.nc").exists()
        write_files({folder / name: content for name, content in files.items()})
        if replacing:
            for stale in set(OWN_FILES) - set(files):
                (folder / stale).unlink(missing_ok=True)


def finding_json(finding: Finding) -> bytes:
    return json.dumps(finite(asdict(finding)), indent=2, ensure_ascii=False).encode()


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
