"""The `dialogbroker` command. It stands outside the package, whose imports take longer than most commands do."""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which takes longer than most commands
import importlib.machinery
import os.path
import sys


def main() -> None:
    # Python's handler would only set a flag that the command never looks at.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    package = os.path.join(os.path.dirname(os.path.dirname(__file__)), "dialogbroker")
    spec = importlib.machinery.PathFinder.find_spec("dialogbroker._native", [package])
    assert spec and spec.loader, f"{package} has no native module"
    native = spec.loader.create_module(spec)
    assert native
    spec.loader.exec_module(native)
    sys.exit(native.command(["dialogbroker", *sys.argv[1:]]))
