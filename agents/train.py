"""`python -m solitaire_agents.train` runs `solitaire train`."""

import sys

from .cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
