"""`python -m solitaire_agents` is `solitaire`."""

from .cli import main

if __name__ == "__main__":
    main()
