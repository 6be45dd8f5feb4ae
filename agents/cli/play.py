"""The play command, in which a person plays a game in the terminal."""

import random
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_env import TEST_DEALS, Game, Move, Rules, SolitaireEnv
from solitaire_env.engine.checks import InputError
from solitaire_env.render.screen import terminal_frame

from ..analysis.page import locked_page
from ..analysis.review import Review, review_moves
from ..players.lookup import make_agent
from ..players.search import SearchAgent
from ..results.replay import UNFINISHED, outcome_of
from ..signals import exiting_on, handling_signals, stop_signals
from ..storage.files import write_atomically
from . import options as o
from .short_moves import read_move, short_notation

_COMMANDS = "d: deal    u: undo    h: hint    m: all moves    q: quit"


def play(
    variant: o.Variant,
    deal: Annotated[int | None, Option(help="The deal number; a random one by default.")] = None,
    deal_when: o.DealWhen = None,
    rules: o.RulesFile = None,
    review: Annotated[Path | None, o.for_output("Write a review of the game to this HTML page.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Play a deal yourself, with undo and hints."""
    if overwrite and not review:
        raise InputError("--overwrite requires --review")
    deal = random.choice(TEST_DEALS) if deal is None else deal
    session = _InteractiveGame(Game(o.choose_rules(variant, rules, deal_when), deal=deal))
    title = f"{variant}, deal {deal}\n"
    if not review:
        _read_commands(session, title)
        return
    stops = [signal.SIGINT, *stop_signals()]
    with handling_signals(stops, signal.SIG_IGN), locked_page(review, overwrite, source=rules):
        try:
            with exiting_on(stops):
                _read_commands(session, title)
        finally:  # The review is written however the game ends.
            with suppress(OSError):  # The terminal may be closed.
                o.say("Reviewing the game...")
            write_atomically(review, session.review().to_html().encode())
            o.say(f"The review is in {review}.")


def _help(rules: Rules) -> str:
    """The commands, with only the kinds of move that the rules have."""
    moves = {
        "2 5: column 2 to 5": True,
        "2 5 3: three cards": rules.move_runs,
        "2 f: to a foundation": True,
        "2 r, r 5: the reserve": rules.reserve != "never",
        "7h 5: back from a foundation": rules.take_back != "never",
    }
    return "    ".join(text for text, exists in moves.items() if exists) + f"\n{_COMMANDS}"


def _read_commands(session: "_InteractiveGame", title: str) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives `input` line editing)

    message = _help(session.history[0][0].rules)
    while True:
        game, last_move = session.history[-1]
        print(terminal_frame(game, last_move, title), end="\n\n")
        if game.won:
            print(f"You won in {len(session.history) - 1} moves.")
            return
        try:
            line = input(f"{message}\n> ").strip().lower()
        except EOFError:
            return
        if line in ("q", "quit", "exit"):
            return
        message = session.answer(line)


class _InteractiveGame:
    """The positions of the game so far, and the rest of the plan that the hints come from."""

    def __init__(self, game: Game) -> None:
        self.history: list[tuple[Game, Move | None]] = [(game, None)]
        self._plan: list[Move] = []

    def answer(self, line: str) -> str:
        """Act on a line of input, and return what to tell the player."""
        game = self.history[-1][0].copy()
        if line in ("", "?", "help"):
            return _help(game.rules)
        if line in ("m", "moves"):
            return "   ".join(map(short_notation, game.legal_moves())) or "No move is left."
        if line in ("h", "hint"):
            self._plan = self._plan or _plan_for(game)
            return f"Hint: {short_notation(self._plan[0])}" if self._plan else "No move helps. u undoes one."
        if line in ("u", "undo"):
            if len(self.history) == 1:
                return "There is nothing to undo."
            self._plan = []
            return f"Undid {self.history.pop()[1]}."
        try:
            move = read_move(game, line)
            game.play(move)
        except InputError as error:
            return f"No: {error}. ? shows the help."
        followed_hint = self._plan[:1] == [move]
        self._plan = self._plan[1:] if followed_hint else []
        self.history.append((game, move))
        return "? shows the help." if game.legal_moves() else "No move is left. u undoes one, q quits."

    def review(self) -> Review:
        """Review the moves that were not undone."""
        last = self.history[-1][0]
        outcome = UNFINISHED if last.legal_moves() else outcome_of(last, terminated=True)
        moves = [move for _, move in self.history if move]
        return review_moves("human", self.history[0][0], moves, outcome)


def _plan_for(game: Game) -> list[Move]:
    """Return the moves of `search` up to the next deal move. The search sees only what the player sees."""
    print("Thinking...", flush=True)  # The first hint may also have to wait for Numba to compile.
    env = SolitaireEnv(game.rules)
    try:
        observation, _ = env.reset(options={"game": game})
    except InputError:  # The env rejects a position in which no move changes anything.
        return []
    agent = make_agent("search", game.rules)
    assert isinstance(agent, SearchAgent)
    return [env.moves[action] for action in agent.plan(observation, seed=0)]
