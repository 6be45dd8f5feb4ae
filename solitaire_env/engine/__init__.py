"""The game engine: cards, rules, moves, numbered deals, and the compiled kernels that play a game."""
