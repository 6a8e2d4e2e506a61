"""The `pointpost` command. `--help` and `list` import nothing heavy."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from pointpost.cli.arguments import parser
from pointpost.common.errors import InputError
from pointpost.models import REGISTRY

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
COLLECT_EVERY = 100_000  # new objects. At Python's usual 700, a sixth of a run is collecting.


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. Without `argv`, this is the whole program."""
    if argv is not None:
        return _run(argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # chains and workers use the cores
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may lack a column's alphabet
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(COLLECT_EVERY)
    try:
        return _run(sys.argv[1:])
    finally:
        gc.freeze()  # or Python would search all of PyMC for garbage on its way out


def _run(argv: Sequence[str]) -> int:
    options = parser().parse_args(argv)
    try:
        if options.command == "list":
            print(*(f"{name:21} {about}" for name, about in REGISTRY.items()), sep="\n")
        else:
            from pointpost.cli import commands

            getattr(commands, options.command)(options)
        sys.stdout.flush()
    except InputError as error:
        return _stop(BAD_INPUT, str(error))
    except BrokenPipeError:  # as under `| head`: the results are saved before they are printed
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _stop(FAILED, f"{error}. Earlier results are untouched.")
    except KeyboardInterrupt:
        resumes = options.command in ("converge", "calibrate")
        return _stop(INTERRUPTED, "interrupted." + " The same command resumes the study." * resumes)
    return 0


def _stop(code: int, message: str) -> int:
    print(f"pointpost: {message}", file=sys.stderr)
    return code
