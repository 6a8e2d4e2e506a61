"""One line on standard error that says what is being done, in a terminal or a notebook.

Work names its `stage`s, which costs next to nothing. Inside `shown`, a thread prints them a few
times a second, so the line stays alive while machine code runs.
"""

import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

DELAY, TICK = 0.5, 0.25  # seconds: before a stage is worth showing, and between two lines
WIDEST = 100
METER = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit}, {remaining} left"


@dataclass
class Stage:
    """The work adds to `done`. With a `total`, the time left is shown."""

    name: str
    unit: str = ""
    total: int | None = None
    done: int = 0
    resumed: int = 0  # of `done`, by an earlier run
    began: float = field(default_factory=time.monotonic)


class _Current(threading.local):
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.is_shown = False


_current = _Current()


@contextmanager
def stage(name: str, unit: str = "", total: int | None = None, done: int = 0) -> Iterator[Stage]:
    """It also serves as a decorator."""
    _current.stages.append(Stage(name, unit, total, done, done))
    try:
        yield _current.stages[-1]
    finally:
        _current.stages.pop()


@contextmanager
def shown() -> Iterator[None]:
    """Show this thread's stages if anyone is watching, and clear the line at the end."""
    is_watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    if _current.is_shown or not is_watched:
        yield
        return
    ended = threading.Event()
    printer = threading.Thread(target=_print_until, args=(ended, _current.stages), daemon=True)
    _current.is_shown = True
    printer.start()
    try:
        yield
    finally:
        _current.is_shown = False
        ended.set()
        printer.join()


def is_shown() -> bool:
    return _current.is_shown


def line(stages: list[Stage], seconds: float) -> str:
    """The time so far, the stages that have lasted, and the count of the first that has one."""
    from tqdm import tqdm

    now, width = time.monotonic(), min(WIDEST, shutil.get_terminal_size().columns - 1)
    lasting = stages[:1] + [each for each in stages[1:] if now - each.began > DELAY]
    text = f"{tqdm.format_interval(seconds)} {': '.join(each.name for each in lasting)}"
    counted = next((each for each in lasting if each.done), None)
    if counted is None:
        return text[:width]
    if counted.total is None:
        return f"{text}, {counted.done:,} {counted.unit}"[:width]
    return tqdm.format_meter(
        counted.done,
        counted.total,
        now - counted.began,
        ncols=width,
        prefix=text,
        unit=counted.unit,
        bar_format=METER,
        initial=counted.resumed,
    )


def _print_until(ended: threading.Event, stages: list[Stage]) -> None:
    began = time.monotonic()
    if ended.wait(DELAY):
        return
    from tqdm import tqdm

    show = tqdm.status_printer(sys.stderr)
    while not ended.is_set():
        show(line(list(stages), time.monotonic() - began))
        ended.wait(TICK)
    show("")
    print(end="\r", file=sys.stderr, flush=True)
