"""Progress on standard error: a bar at a terminal, and plain lines elsewhere."""

import sys
import time
from typing import Any, Self

_SECONDS_BEFORE_A_BAR = 0.5
_SECONDS_BETWEEN_LINES = 5.0


class Progress:
    def __init__(self, verbose: bool) -> None:
        self._verbose = bool(verbose) and sys.stderr is not None
        self._stage = ""
        self._began = self._last_line = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._verbose and not error:
            print(f"Fitted in {time.monotonic() - self._began:.2f} s", file=sys.stderr)

    def begin(self, stage: str) -> None:
        self._stage = stage
        if self._verbose and not sys.stderr.isatty():
            print(stage, file=sys.stderr)
        self.report(None)

    def report(self, share_done: float | None) -> None:
        if not self._verbose:
            return
        now = time.monotonic()
        if sys.stderr.isatty():
            if now - self._began > _SECONDS_BEFORE_A_BAR:
                self._draw(share_done)
        elif share_done is not None and now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            print(f"{self._stage}: {share_done:.0%}", file=sys.stderr)

    def _draw(self, share_done: float | None) -> None:
        if self._bar is None:
            from rich import console, progress

            self._bar = progress.Progress(
                *("{task.description}", progress.BarColumn(), progress.TimeElapsedColumn()),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=1)
            self._bar.start()
        done = min(share_done or 0, 0.999)  # a full bar would stop its clock
        self._bar.update(self._bar.task_ids[0], description=self._stage, completed=done)
