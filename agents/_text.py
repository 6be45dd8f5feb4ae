"""Users' text on its way to a terminal or a table."""


def printable(text: str) -> str:
    """`text` with its control characters spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
