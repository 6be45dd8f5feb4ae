"""`TextInterface`: the wrapper that turns an environment's steps into prompts and replies."""

import copy
from typing import Any, Literal, NamedTuple, cast

import gymnasium as gym
from gymnasium.error import ResetNeeded

from ...core.options import EnvOptions, resolve_options
from ...engine.checks import InputError, check_flag, check_integer
from ...engine.moves import Move
from ...engine.rules import Rules
from ..single import SolitaireEnv
from . import prompt
from .reply import MAX_REPLY_LENGTH, CutOffReply, NotAMove, check_reply, read_reply
from .spaces import PromptSpace, ReplySpace

_TEXT_OPTIONS = ("show_rules", "show_moves", "max_illegal_replies")
_ENV_ARGUMENTS = ("deals", "render_mode")


class _Turn(NamedTuple):
    """The result of playing one reply."""

    played: tuple[Move, ...] = ()
    reward: float = 0.0
    refusal: str = ""
    """Why the next part of the reply could not be played."""
    unplayed: str = ""
    """Why the remaining moves were not played, although they may be legal."""


class TextInterface(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper for language models: observations are text prompts, and actions are text replies.

    A reply looks like `<answer>t0>t1, t3>f, deal</answer>`. Its moves are played in order, until one is
    illegal or a row has been dealt. The reward is the sum of their rewards. Each move is one step of the
    wrapped env, so that env's time limit counts moves.

    Args:
        env: A single solitaire env, with neither the menu observation nor perfect information.
        show_rules: Whether prompts state the rules. `"first"` states them in a game's first prompt only.
        show_moves: Whether prompts list the legal moves.
        max_illegal_replies: The episode terminates after this number of consecutive replies without a legal
            move. None sets no limit. This option and the two before it are also attributes.

    Attributes:
        rules_text: The rules as a prompt states them, for use as a system message.
        instruction: Text of your own that ends every prompt before the game is over. It is empty by default.
        last_reply: The most recent reply.
        replies: The number of replies in this episode.
        illegal_replies: The number of complete replies in this episode that had no legal move.
        cut_off_replies: The number of replies in this episode that were a `CutOffReply`.
    """

    instruction = ""
    last_reply = ""
    cut_off_replies = 0

    def __init__(
        self,
        env: gym.Env[Any, Any],
        *,
        show_rules: bool | Literal["first"] = True,
        show_moves: bool = True,
        max_illegal_replies: int | None = 3,
    ) -> None:
        if not isinstance(show_rules, bool) and show_rules != "first":
            raise InputError(f"show_rules must be True, False or 'first', not {show_rules!r}")
        if max_illegal_replies is not None:
            max_illegal_replies = check_integer("max_illegal_replies", max_illegal_replies, 1)
        self.show_rules = show_rules
        self.show_moves = check_flag("show_moves", show_moves)
        self.max_illegal_replies = max_illegal_replies
        gym.utils.RecordConstructorArgs.__init__(
            self, show_rules=show_rules, show_moves=self.show_moves, max_illegal_replies=max_illegal_replies
        )
        self._base, options = _check_env(env)
        gym.Wrapper.__init__(self, env)
        self.observation_space = PromptSpace()
        self.action_space = ReplySpace()
        self.rules_text = prompt.rules_text(self._base.rules, options.allow_repeats)
        self._game_info: dict[str, Any] | None = None
        self._begin_episode()

    def _begin_episode(self) -> None:
        self.replies = 0
        self.illegal_replies = 0
        self.cut_off_replies = 0
        self._illegal_in_a_row = 0
        self._terminated = False
        self._truncated = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Reset the wrapped env. Return the first prompt, and an info with the keys that `step` returns."""
        _, self._game_info = self.env.reset(seed=seed, options=options)
        self._begin_episode()
        return self._prompt(feedback=""), self._info(_Turn())

    def step(self, action: Any) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Play the moves of a reply. None, which some APIs return for a reply without text, is an empty one.

        Returns:
            `(prompt, reward, terminated, truncated, info)`. The info is that of the wrapped env, plus
                `moves_played` and `refusal`, the reason why a part of the reply was rejected. Its
                `illegal_action` is True if the reply had no legal move.

        Raises:
            ValueError: The reply is neither text nor None. For a chat message, pass its text.
        """
        if self._game_info is None or self._is_over():
            raise ResetNeeded("no game is in play; call reset() before the next step()")
        check_reply(action)
        self.last_reply = "" if action is None else action
        turn = self._play(self.last_reply)
        self.replies += 1
        if turn.played:
            self._illegal_in_a_row = 0
        else:
            if isinstance(action, CutOffReply):
                self.cut_off_replies += 1
            else:
                self.illegal_replies += 1
            self._illegal_in_a_row += 1
            self._terminated = self._illegal_in_a_row == self.max_illegal_replies
        observation = self._prompt(self._feedback(turn))
        return observation, turn.reward, self._terminated, self._truncated, self._info(turn)

    def _is_over(self) -> bool:
        return self._terminated or self._truncated

    def _allowed(self) -> dict[Move, int]:
        """The moves that the mask allows, with their actions."""
        moves = self._base.moves
        return {moves[action]: action for action in self._base.action_masks().nonzero()[0].tolist()}

    def _play(self, reply: str) -> _Turn:
        if len(reply) > MAX_REPLY_LENGTH:
            return _Turn(refusal=prompt.TOO_LONG.format(MAX_REPLY_LENGTH))
        played: list[Move] = []
        total = 0.0
        for move in read_reply(reply):
            if self._is_over():
                return _Turn(tuple(played), total, unplayed=prompt.REST_AFTER_END)
            if played and played[-1].source == "stock":
                return _Turn(tuple(played), total, unplayed=prompt.REST_AFTER_DEAL)
            if isinstance(move, NotAMove):
                return _Turn(tuple(played), total, prompt.NOT_A_MOVE.format(move.excerpt))
            actions = self._allowed()
            if move not in actions:
                return _Turn(tuple(played), total, prompt.refused_move_text(self._base.game, move))
            _, reward, self._terminated, self._truncated, self._game_info = self.env.step(actions[move])
            played.append(move)
            total += float(reward)
        return _Turn(tuple(played), total, "" if played else prompt.NO_MOVE)

    def _feedback(self, turn: _Turn) -> str:
        sentences = [prompt.played_text(turn.played), turn.refusal, turn.unplayed]
        if not turn.played and self.max_illegal_replies and not self._is_over():
            sentences.append(prompt.replies_left_text(self.max_illegal_replies - self._illegal_in_a_row))
        return " ".join(filter(None, sentences))

    def _prompt(self, feedback: str) -> str:
        """The rules come first, so that all prompts share a prefix which a model's server can cache."""
        with_rules = self.show_rules is True or (self.show_rules == "first" and self.replies == 0)
        parts = [self.rules_text if with_rules else "", feedback, prompt.table_text(self._base.game)]
        if self._is_over():
            parts.append(self._ending())
        else:
            if self.show_moves:
                parts.append(prompt.LEGAL_MOVES.format(", ".join(map(str, self._allowed()))))
            parts += [prompt.HOW_TO_ANSWER, self.instruction]
        return "\n\n".join(filter(None, parts))

    def _ending(self) -> str:
        if not self._terminated:
            return prompt.MOVE_LIMIT
        if self._illegal_in_a_row:
            return prompt.TOO_MANY_ILLEGAL
        return prompt.WON if self._base.game.won else prompt.NO_MOVE_LEFT

    def _info(self, turn: _Turn) -> dict[str, Any]:
        """The info of a turn. It copies the wrapped env's last info, because a reply may play no move."""
        return copy.deepcopy(self._game_info or {}) | {
            "illegal_action": self._illegal_in_a_row > 0,
            "moves_played": len(turn.played),
            "refusal": turn.refusal,
        }


def _check_env(env: object) -> tuple[SolitaireEnv, EnvOptions]:
    """Return the unwrapped env and its options. Raise unless prompts can describe it."""
    if not isinstance(env, gym.Env) or not isinstance(env.unwrapped, SolitaireEnv):
        raise InputError(
            f"TextInterface wraps one solitaire env, not {env!r}; for a batch, give gym.make_vec a Text id"
        )
    base = env.unwrapped
    options = base._batch.options
    if options.menu_size:
        raise InputError("a reply names moves, so TextInterface cannot wrap an env with the menu")
    if options.perfect_information:
        raise InputError("a prompt never shows the stock, so TextInterface cannot have perfect_information")
    if env.action_space != base.action_space:
        raise InputError(f"TextInterface needs the game's own actions, and a wrapper in {env} changes them")
    return base, options


class EnvWithTextOptions(SolitaireEnv):
    """A `SolitaireEnv` that also takes the keywords of `TextInterface`, for `gym.make` to build a `Text` id.

    `gym.make` gives every keyword to the innermost env, then adds the time limit, and then the id's wrappers.
    The time limit counts moves only if `TextInterface` is outside it, so this env holds the options for it.
    """

    def __init__(self, variant: str | Rules = "titan", **keywords: Any) -> None:
        self.text_options = {name: keywords.pop(name) for name in _TEXT_OPTIONS if name in keywords}
        arguments = {name: keywords.pop(name) for name in _ENV_ARGUMENTS if name in keywords}
        resolve_options(variant, keywords, *_ENV_ARGUMENTS, *_TEXT_OPTIONS)  # Its errors list all keywords.
        super().__init__(variant, **arguments, **keywords)


class RegisteredTextInterface(TextInterface):
    """A `TextInterface` that takes its options from the env, so that the spec holds them only once."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env, **cast(EnvWithTextOptions, env.unwrapped).text_options)
