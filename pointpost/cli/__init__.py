"""The `pointpost` command. `--help` and `list` import nothing heavy."""

import gc
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from pointpost.cli.arguments import parser
from pointpost.common.errors import InputError
from pointpost.models import REGISTRY

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
STUDIES = ("converge", "calibrate")
# New objects between two collections. At Python's usual 700, a sixth of a run is collecting. A
# study's garbage holds its data sets, and so cannot wait as long.
COLLECT_EVERY, IN_A_STUDY = 2_000_000, 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code. Without `argv`, this is the whole program."""
    if argv is not None:
        return _run(parser().parse_args(argv))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # chains and workers use the cores
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may lack a column's alphabet
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run(parser().parse_args(), owns_the_process=True)
    finally:
        gc.freeze()  # or Python would search all of PyMC for garbage on its way out


def _import_quickly(command: str) -> None:
    gc.set_threshold(COLLECT_EVERY)
    import arviz_base  # noqa: F401

    # Where JAX is installed, ArviZ leaves a stand-in for it, which matplotlib's type tests load.
    sys.modules.pop("jax", None)
    from pointpost.cli import commands  # noqa: F401

    gc.freeze()
    if command in (*STUDIES, "course"):
        gc.set_threshold(IN_A_STUDY)


def _run(options: Namespace, owns_the_process: bool = False) -> int:
    try:
        if options.command == "list":
            print(*(f"{name:21} {about}" for name, about in REGISTRY.items()), sep="\n")
        else:
            if owns_the_process:
                _import_quickly(options.command)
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
        resumes = options.command in STUDIES
        return _stop(INTERRUPTED, "interrupted." + " The same command resumes the study." * resumes)
    return 0


def _stop(code: int, message: str) -> int:
    print(f"pointpost: {message}", file=sys.stderr)
    return code
