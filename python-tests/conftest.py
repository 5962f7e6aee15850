import signal
import subprocess
import sys
import textwrap

import pytest

import dialogbroker
import dialogbroker.testing
from support import declare

pytest_plugins = ["native"]
# A shell starts a background job with Ctrl-C ignored, which the processes that tests start would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def broker(path):
    with dialogbroker.open(path) as broker:
        yield declare(broker)


@pytest.fixture
def clocked():
    with dialogbroker.testing.open() as broker:
        yield declare(broker)


@pytest.fixture
def start(path):
    """Runs Python code in a process of its own, with the store's `path` defined. The process ends with the test."""
    started = []

    def start(code, *arguments, **options):
        prelude = f"import os, sys, time, dialogbroker\npath = {str(path)!r}\n"
        command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(code), *map(str, arguments)]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
