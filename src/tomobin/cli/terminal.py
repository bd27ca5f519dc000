"""Progress on standard error, and plain text on standard output."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

LOG_INTERVAL_S = 10.0


def console(*, stderr: bool = False) -> Console:
    """Users' names are printed as they are, never read as markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(*lines: str) -> None:
    out = console()
    for line in lines:
        out.print("".join(c if c.isprintable() else "?" for c in line), soft_wrap=True)


@contextmanager
def steps() -> Iterator[Callable[[str], None]]:
    """A spinner with the current step on a terminal; elsewhere, a line per step."""
    err, start = console(stderr=True), time.monotonic()
    if not err.is_terminal:
        yield lambda step: err.print(f"[{time.monotonic() - start:6.1f} s] {step}")
        return
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=err, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task("starting", total=None)
        yield lambda step: progress.update(task, description=step)


@contextmanager
def rows(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """A bar of rows done out of a total, if known; off a terminal, a line now and then."""
    err, last = console(stderr=True), time.monotonic()

    def log(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_INTERVAL_S:
            last = time.monotonic()
            err.print(f"{title}: {done:,}{f' of {total:,}' if total else ''} rows")

    if not err.is_terminal:
        yield log
        return
    columns = *Progress.get_default_columns(), TextColumn("{task.completed:,} rows")
    with Progress(*columns, console=err, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
