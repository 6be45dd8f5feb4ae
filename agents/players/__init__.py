"""The built-in agents, and how an agent is found from its name."""
