"""The `modelwhy` command of an installed package: it becomes the bundled executable."""

import os
import signal
import sys

from ._executable import BUNDLED, environment


def main() -> None:
    # Python ignores this, and a program that it becomes would too.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(BUNDLED, [BUNDLED, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
