"""The torch modules, and their inference without torch."""
