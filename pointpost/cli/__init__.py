"""The `pointpost` command. `--help` and `list` import nothing heavy."""

import os
import sys
from collections.abc import Sequence

from pointpost.cli.arguments import parser
from pointpost.core.errors import InputError
from pointpost.models import REGISTRY

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130


def main(argv: Sequence[str] | None = None) -> int:
    options = parser().parse_args(argv)
    if options.command == "list":
        print(*(f"{name:21} {about}" for name, (_, about) in REGISTRY.items()), sep="\n")
        return 0
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # chains and workers use the cores
    for stream in (sys.stdout, sys.stderr):  # a Windows console may lack a column's alphabet
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    try:
        from pointpost.cli import commands

        getattr(commands, options.command)(options)
    except InputError as error:
        print(f"pointpost: {error}", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        print(f"pointpost: {error}. Earlier results are untouched.", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("pointpost: interrupted. The same command resumes a study.", file=sys.stderr)
        return INTERRUPTED
    return 0
