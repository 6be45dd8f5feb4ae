"""Single files to copy and change. Each imports public names only, and ends by printing a win rate."""
