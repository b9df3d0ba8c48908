"""The command line: thin commands over the Python API."""

import gc
import io
import os
import sys

from nbsql.cli import terminal
from nbsql.errors import NbsqlError
lazy from nbsql.cli.app import run

INTERRUPTED = 130


def main() -> None:
    # Start-up makes many objects and no garbage.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    terminal.show_log_messages()
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except NbsqlError as error:
        terminal.fail(error)
        status = 1
    except KeyboardInterrupt:
        status = INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            terminal.fail(error)
        # Or Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    gc.freeze()
    sys.exit(status)
