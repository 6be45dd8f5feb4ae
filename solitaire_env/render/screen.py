"""Showing a game in a terminal, a notebook, an array or a file. Pillow is imported only for a picture."""

import io
import sys
import time
from collections.abc import Sequence
from typing import Any, BinaryIO
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from ..engine.checks import check_choice
from ..engine.game import BaseGame
from ..engine.moves import Move
from .text import draw_text, wants_colour

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 8}
_CLEAR_TERMINAL = "\x1b[H\x1b[J"

Frame = str | NDArray[np.uint8]


def png(game: BaseGame, last_move: Move | None = None) -> bytes:
    from .picture import draw_picture

    file = io.BytesIO()
    draw_picture(game, last_move).save(file, "PNG")
    return file.getvalue()


def save_gif(positions: Sequence[tuple[BaseGame, Move | None]], file: BinaryIO) -> None:
    """Write a GIF of positions, each with the move that led to it. The last frame is shown for longer."""
    from .picture import draw_picture, reduce_colours

    frames = (reduce_colours(draw_picture(game, move)) for game, move in positions)
    milliseconds = [1000 // METADATA["render_fps"]] * len(positions)
    milliseconds[-1] = 3000
    first_frame = next(frames)
    first_frame.save(file, "GIF", save_all=True, append_images=frames, duration=milliseconds, loop=0)


def check_render_mode(mode: str | None) -> str | None:
    check_choice("render_mode", mode, (None, *METADATA["render_modes"]))
    return mode


class Screen:
    """Renders games, and remembers where in a notebook it last drew."""

    _display_id: str | None = None

    def render(self, mode: str | None, game: BaseGame, last_move: Move | None) -> Frame | None:
        check_render_mode(mode)
        if mode == "ansi":
            return draw_text(game, last_move, colour=wants_colour())
        if mode == "rgb_array":
            from .picture import draw_picture

            return np.array(draw_picture(game, last_move))
        if mode == "human":
            self._show(game, last_move)
        return None

    def _show(self, game: BaseGame, last_move: Move | None) -> None:
        """Replace the last frame in a notebook or terminal; in a file or pipe, add one without a pause."""
        if _in_notebook():
            from IPython.display import Image, display

            is_first_frame = self._display_id is None
            if is_first_frame:
                self._display_id = uuid4().hex
            display(Image(png(game, last_move)), display_id=self._display_id, update=not is_first_frame)
        elif sys.stdout.isatty():
            print(terminal_frame(game, last_move), flush=True)
        else:
            print(draw_text(game, last_move), end="\n\n")
            return
        time.sleep(1 / METADATA["render_fps"])


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def terminal_frame(game: BaseGame, last_move: Move | None, title: str = "") -> str:
    """The game as text. On a terminal, it starts with the escape code that clears the screen."""
    clear = _CLEAR_TERMINAL if sys.stdout.isatty() else ""
    return clear + title + draw_text(game, last_move, colour=wants_colour())
