"""Install pointpost into .venv, at the tested versions: python scripts/bootstrap.py [EXTRA ...]

This runs on Python 3.8 or newer and looks for the Python that .python-version names.
It installs again only when pyproject.toml or constraints.txt has changed.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
VENV_PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
NEEDED = (ROOT / ".python-version").read_text().strip()  # nutpie and h5py have no later build

# Where version managers and installers keep interpreters that are not on PATH.
ELSEWHERE = (
    (os.environ.get("PYENV_ROOT", "~/.pyenv"), "versions/*/bin/python3"),
    ("~/.local/share/uv/python", "*/bin/python3"),
    ("~/.local/share/mise/installs/python", "*/bin/python3"),
    ("~/.asdf/installs/python", "*/bin/python3"),
    ("~", "*conda3/bin/python3"),
    ("~", "miniforge3/bin/python3"),
    ("/opt/homebrew/opt", "python@3*/libexec/bin/python3"),
    ("/usr/local/opt", "python@3*/libexec/bin/python3"),
    ("/Library/Frameworks/Python.framework/Versions", "*/bin/python3"),
    ("~/AppData/Local/Programs/Python", "*/python.exe"),
)

NO_PYTHON = f"""\
pointpost needs Python {NEEDED}, with its venv module, and none was found.
Install it in any of these ways, then run this command again:
  the installer from python.org     (Windows, macOS)
  brew install python@{NEEDED}          (macOS)
  sudo apt install python{NEEDED}-venv  (where your Linux has it)
  pyenv install {NEEDED}
If you have it in an unusual place, name it: make demo PYTHON=/path/to/python"""


def will_do(python: str | Path) -> bool:
    """Whether an interpreter runs, can set up pip, and is of the version that is needed."""
    probe = [str(python), "-c", "import ensurepip, sys; print(*sys.version_info[:2], sep='.')"]
    try:
        answer = subprocess.run(probe, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return False
    return answer.stdout.strip() == NEEDED


def candidates() -> Iterator[Path]:
    """Every file that looks like a Python 3 interpreter."""
    for folder in os.get_exec_path():
        for path in sorted(Path(folder).glob("python*")):
            if path.name.replace(".exe", "") in ("python", "python3", f"python{NEEDED}"):
                yield path
    for folder, pattern in ELSEWHERE:
        yield from sorted(Path(folder).expanduser().glob(pattern))


def find_python() -> str:
    """This interpreter if it will do, and otherwise the first that will."""
    for python in [sys.executable, *candidates()]:
        if will_do(python):
            return str(python)
    sys.exit(NO_PYTHON)


def create_venv() -> None:
    """Make .venv, leaving nothing behind if that fails."""
    python = find_python()
    print(f"Creating .venv with {python}", flush=True)
    try:
        subprocess.run([python, "-m", "venv", str(VENV)], check=True)
    except BaseException:
        shutil.rmtree(VENV, ignore_errors=True)
        raise


def fingerprint() -> str:
    """What an installation depends on. An editable one also depends on where the checkout is."""
    files = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    return hashlib.sha256(b"\0".join([os.fsencode(ROOT), *files])).hexdigest()


def main(extras: list[str]) -> None:
    stamps = [VENV / f"installed-{name}" for name in ("base", *extras)]
    current = fingerprint()
    if VENV_PYTHON.exists() and all(s.exists() and s.read_text() == current for s in stamps):
        return
    if not VENV.exists():
        create_venv()
    elif not will_do(VENV_PYTHON):
        sys.exit(f"{VENV} has no working Python {NEEDED}. Delete that folder and try again.")
    target = f".[{','.join(extras)}]" if extras else "."
    print("Installing pointpost into .venv. The first time takes a few minutes.", flush=True)
    pip = [str(VENV_PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    # Without compiled bytecode, importing PyMC takes four times as long.
    options = ["--compile", "--constraint", "constraints.txt", "--editable", target]
    subprocess.run(pip + options, cwd=ROOT, check=True)
    # pip compiles the libraries, but not an editable package.
    subprocess.run([str(VENV_PYTHON), "-m", "compileall", "-q", "pointpost"], cwd=ROOT, check=True)
    for stamp in stamps:
        stamp.write_text(current)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed; the lines above say why. Running it again is safe.")
