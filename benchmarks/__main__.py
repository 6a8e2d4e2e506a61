"""Print the chosen tables as Markdown."""

import argparse
import compileall
import platform
import time
import warnings
from importlib import import_module

import pointpost
from pointpost.common.machine import cores

TIMED = ["modes", "posteriors", "own_posteriors", "em", "hierarchies", "jobs", "wide", "lessons"]
TABLES = [*TIMED, "accuracy", "sweep"]

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' own
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}")
    compileall.compile_dir(pointpost.__path__[0], quiet=1)  # as pip did for the peers
    print(f"{platform.machine()}, {cores()} cores, Python {platform.python_version()}")
    for name in parser.parse_args().tables or TABLES:
        table = import_module(f"benchmarks.{name}")
        print(f"\n{table.__doc__}\n")
        began = time.monotonic()
        table.main()
        print(f"\nThat took {(time.monotonic() - began) / 60:.0f} minutes.", flush=True)
