"""The running pointpost as a wheel, which notebooks install from: it is on no package index."""

import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from pointpost.common.output import write_file
from pointpost.course import contents

PACKAGE = Path(__file__).resolve().parents[1]
TAG = "py3-none-any"
WHEEL = f"Wheel-Version: 1.0\nGenerator: pointpost\nRoot-Is-Purelib: true\nTag: {TAG}\n"
COPIED = ("METADATA", "entry_points.txt", "licenses/LICENSE")


def write_wheel(folder: Path, answers: bool) -> Path | None:
    """Without `answers` it leaves out the course's scripts, which hold them."""
    from wheel.wheelfile import WheelFile

    try:
        installed = metadata.distribution("pointpost")
    except metadata.PackageNotFoundError:
        print("The notebooks get no wheel, as pointpost is not installed.", file=sys.stderr)
        return None
    name = f"pointpost-{installed.version}"
    with TemporaryDirectory() as scratch:
        draft = Path(scratch, f"{name}-{TAG}.whl")
        with WheelFile(draft, "w") as wheel:
            for inside, path in _files(answers).items():
                wheel.writestr(inside, path.read_bytes())
            for part in COPIED:
                wheel.writestr(f"{name}.dist-info/{part}", installed.read_text(part) or "")
            wheel.writestr(f"{name}.dist-info/WHEEL", WHEEL)
        write_file(folder / draft.name, draft.read_bytes())
    return folder / draft.name


def _files(with_scripts: bool) -> dict[str, Path]:
    """By their names in the wheel."""
    found = {}
    for path in sorted(PACKAGE.rglob("*")):
        inside = path.relative_to(PACKAGE.parent)
        if path.is_file() and not {"__pycache__", "experiments"} & set(inside.parts):
            found[inside.as_posix()] = path
    if with_scripts:
        for path in sorted(contents.scripts().glob("*.py")):
            found[f"pointpost/experiments/{path.name}"] = path
    return found
