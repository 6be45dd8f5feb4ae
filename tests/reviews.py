"""Games that are quick to analyse, and `Review` objects with invented figures, which need no search."""

import random

from support import position

from solitaire_agents import evaluate_agent
from solitaire_agents.analysis.review import Review, Round
from solitaire_agents.storage.lines import MAX_STEP_LIMIT
from solitaire_env import Move, Rules

DEAL_MOVE = Move.parse("deal")
QUICK = Rules(ranks=7, opening_rows=6, empty_column="king", take_back="never")
AWKWARD_NAME = """</title></script><img src=x onerror=alert(1)> "a" 'b' &amp; {{ 6 * 7 }} ü名"""


def play(out, agent="greedy", rules=QUICK, deals=24, **settings):
    return evaluate_agent(
        rules, agent, deals=deals, out=out, max_episode_steps=300, split="validation", **settings
    )


def review_of(opening, moves, agent="tester", plans=None, outcome="unfinished"):
    """A review of `moves`. `plans` maps a round's number to a better plan, which marks it as a mistake."""
    plans = plans or {}
    starts = [0, *(index + 1 for index, move in enumerate(moves) if move == DEAL_MOVE)]
    rounds = [
        Round(
            number=number,
            is_endgame=8 * (number - 1) == opening.stock_size,
            first_move=start,
            moves=moves[start:end],
            luck=0.1,
            revision=0.03,
            win_probability=0.6,
            win_probability_after=0.5,
            loss=0.1 if number in plans else 0.0,
            is_mistake=number in plans,
            better_plan=plans.get(number, []),
        )
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(moves)], strict=True), start=1)
    ]
    return Review(agent, opening, outcome, rounds)


def random_moves(opening, count, seed=0):
    """Up to `count` legal moves. Each kind of move is equally likely, so the rare kinds occur."""
    game = opening.copy()
    generator = random.Random(seed)
    moves = []
    while len(moves) < count and (legal := game.legal_moves()):
        kinds = {}
        for move in legal:
            kind = str(move).translate(str.maketrans("", "", "01234567"))
            kinds.setdefault(kind, []).append(move)
        moves_of_one_kind = generator.choice(list(kinds.values()))
        moves.append(generator.choice(moves_of_one_kind))
        game.play(moves[-1])
    return moves


def after(opening, moves):
    game = opening.copy()
    for move in moves:
        game.play(move)
    return game


def longest_review():
    """A review of the longest game that a result file allows. An Ace moves to its foundation and back."""
    moves = list(map(Move.parse, ["t0>f", "fAS>t0"])) * (MAX_STEP_LIMIT // 2)
    return review_of(position("titan", "2H AS"), moves)
