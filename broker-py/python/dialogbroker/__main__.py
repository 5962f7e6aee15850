"""The `dialogbroker` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's handler would only set a flag that the command never looks at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(["dialogbroker", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
