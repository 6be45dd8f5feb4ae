"""`python -m solitaire_agents.evaluate` runs `solitaire evaluate`."""

import sys

from .cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
