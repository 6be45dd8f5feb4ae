"""The `Agent` interface, the built-in agents, and adapters for users' functions and models."""
