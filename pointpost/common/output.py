"""Writing files so that a crash, a full disk or a second run leaves earlier ones whole."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its place, and only then move them all in."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.part") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                path.open("r+b").close()  # one that Excel holds open fails now, and not halfway
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        try:
            _move_in(drafts)
        except KeyboardInterrupt:  # stopping halfway would mix two runs' files
            _move_in(drafts)
            raise
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace one file in a single step."""
    write_files({Path(path): content})


def _move_in(drafts: Mapping[Path, Path]) -> None:
    for path, draft in drafts.items():
        if draft.exists():
            draft.replace(path)
