"""A game review as one HTML page, with its styles, script and data inside it."""
