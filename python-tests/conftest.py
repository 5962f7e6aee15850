import contextlib
import signal
import subprocess
import sys
import textwrap

import pytest

import dialogbroker
import dialogbroker.testing
from support import COMMAND, declare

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


@pytest.fixture
def command(path):
    """Runs `dialogbroker` on the store, checks its exit status, and returns what it printed."""

    def command(*arguments, status=0, input=b"", store=path):
        done = subprocess.run([COMMAND, "--store", store, *arguments], input=input, capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return (done.stdout + done.stderr).decode()

    return command


@pytest.fixture
def background(path):
    """Starts a program, or with a `store` the command. It ends with the test."""
    with contextlib.ExitStack() as stack:

        def background(*arguments, store=None, **options):
            program = [COMMAND, "--store", store] if store else []
            process = subprocess.Popen([*program, *arguments], stdout=subprocess.PIPE, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield background


@pytest.fixture
def stores(tmp_path):
    """Opens stores by name, each with the services Shop or Billing if it is called shop or bank."""
    with contextlib.ExitStack() as stack:

        def stores(*names):
            brokers = [stack.enter_context(dialogbroker.open(tmp_path / name)) for name in names]
            for name, broker in zip(names, brokers, strict=True):
                broker.create_service({"shop": "Shop", "bank": "Billing"}.get(name.rstrip("2"), "Other"))
            return brokers

        yield stores
