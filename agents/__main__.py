"""`python -m solitaire_agents` runs the `solitaire` command."""

from .cli import main

if __name__ == "__main__":
    main()
