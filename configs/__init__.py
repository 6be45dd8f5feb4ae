"""The training configs, which install as package data."""
