"""A progress bar on stderr, with the rate and the time left."""

import threading
import time

lazy import rich.console
lazy import rich.progress

QUIET_SECONDS = 0.5
REDRAW_SECONDS = 0.2


class Bar:
    """Appears only once a job has taken a while, and makes way for any output."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._display: rich.progress.Progress | None = None
        self._activity = ""
        self._started = self._reported = time.monotonic()
        self._documents = 0
        self._fraction: float | None = None

    def __call__(self, activity: str, documents: int, fraction: float | None) -> None:
        if activity != self._activity:
            self.hide()
            self._activity, self._started = activity, time.monotonic()
        self._documents, self._fraction, self._reported = documents, fraction, time.monotonic()
        if self._timer is None:
            self._draw_after(QUIET_SECONDS)

    def hide(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._display:
                self._display.stop()
            self._timer = self._display = None

    def _draw_after(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._draw)
        self._timer.daemon = True
        self._timer.start()

    def _draw(self) -> None:
        with self._lock:
            if self._timer is not threading.current_thread():
                return  # hidden meanwhile
            if self._display is None:
                self._display = rich.progress.Progress(
                    rich.progress.TextColumn("{task.description}", markup=False),
                    rich.progress.BarColumn(),
                    rich.progress.TextColumn("{task.fields[figures]}"),
                    console=rich.console.Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._display.add_task(self._activity, total=None, figures="")
                self._display.start()
            [task] = self._display.task_ids
            total = 1 if self._fraction else None
            self._display.update(task, total=total, completed=self._fraction or 0, figures=self._figures())
            self._draw_after(REDRAW_SECONDS)

    def _figures(self) -> str:
        took = self._reported - self._started
        if not (self._documents and took):
            return f"{time.monotonic() - self._started:,.0f} s"
        figures = f"{self._documents:,} documents, {self._documents / took:,.0f}/s"
        if self._fraction:
            figures += f", {max(self._started + took / self._fraction - time.monotonic(), 0):,.0f} s left"
        return figures
