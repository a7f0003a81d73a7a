"""The `opweave` command of an installed package."""

import os
import sys

from ._command import environment, executable


def main() -> None:
    os.execve(executable(), ["opweave", *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
