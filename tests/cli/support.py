"""What several tests of the commands use."""

import os
import signal
import subprocess
from pathlib import Path

from tests.support import NBSQL


def write(name, text):
    Path(name).write_text(text)
    return name


def start(cli, *arguments, **streams):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits "ignore"

    command = [*NBSQL, *arguments]
    return subprocess.Popen(command, env=os.environ | cli.environment, preexec_fn=as_in_a_terminal, **streams)
