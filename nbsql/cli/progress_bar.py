"""A progress bar on stderr, with the rate and the time left."""

import threading
import time

lazy import rich.console
lazy import rich.live
lazy import rich.progress_bar
lazy import rich.table
lazy import rich.text

QUIET_SECONDS = 0.5
BAR_WIDTH = 30


class Bar:
    """Appears only once a job has taken a while, so that a quick one never loads Rich, and makes way for any output."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._display: rich.live.Live | None = None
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
            timer = threading.Timer(QUIET_SECONDS, self._show)
            timer.start()
            self._timer = timer

    def hide(self) -> None:
        if timer := self._timer:
            timer.cancel()
            timer.join()
        if display := self._display:
            display.stop()
        self._timer = self._display = None

    def _show(self) -> None:
        self._display = rich.live.Live(
            get_renderable=self._line,
            console=rich.console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._display.start(refresh=True)

    def _line(self) -> rich.table.Table:
        bar = rich.progress_bar.ProgressBar(1 if self._fraction else None, self._fraction or 0, BAR_WIDTH)
        line = rich.table.Table.grid(padding=(0, 1))
        line.add_row(rich.text.Text(self._activity), bar, self._figures())
        return line

    def _figures(self) -> str:
        took = self._reported - self._started
        if not (self._documents and took):
            return f"{time.monotonic() - self._started:,.0f} s"
        figures = f"{self._documents:,} documents, {self._documents / took:,.0f}/s"
        if self._fraction:
            figures += f", {max(self._started + took / self._fraction - time.monotonic(), 0):,.0f} s left"
        return figures
