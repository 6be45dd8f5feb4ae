"""Parsing large counts on the command line."""

import re
from decimal import Decimal
from typing import Any

from typer import BadParameter

_SCIENTIFIC = re.compile(r"\d+(\.\d*)?e\+?\d{1,2}", re.IGNORECASE)


def parse_count(text: str) -> int:
    """Parse `2000000`, `2_000_000` or `2e6`. `2.000` is rejected, because it may mean 2 or 2,000."""
    text = str(text)  # Typer passes an option's default through the parser too.
    if _SCIENTIFIC.fullmatch(text) and Decimal(text) == int(Decimal(text)):
        return int(Decimal(text))
    try:
        return int(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a whole number, such as 2000000 or 2e6") from None


COUNT: dict[str, Any] = {"parser": parse_count, "metavar": "COUNT"}
"""The keywords that make a Typer option accept a count."""
