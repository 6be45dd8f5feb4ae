"""The single env, for every registered id."""

import copy
import hashlib
import json
import pickle
import random
import warnings
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from model import Model, deck_of, splitmix64
from support import ALL_IDS, ANY_RULES, DATA, IDS, TITAN, action_of, legal, offered, position, stock_reordered

from solitaire_env import Game, IllegalMoveError, Rules, SolitaireEnv, game_from_board, split_board

LAST_CARD = "foundations: KC KC KD KD KH KH KS QS\nt3: KS"
every_variant = pytest.mark.parametrize("env_id", IDS)
every_id = pytest.mark.parametrize("env_id", ALL_IDS)


def rollout(env, info, steps, seed=0):
    """Play allowed actions that do not depend on the NumPy version, and return the result of each step."""
    results = []
    draws = splitmix64(seed)
    for _ in range(steps):
        actions = info["action_mask"].nonzero()[0]
        results.append(env.step(actions[next(draws) % len(actions)]))
        _, _, terminated, truncated, info = results[-1]
        if terminated or truncated:
            _, info = env.reset()
    return results


def trajectory_digest(env_id, options):
    env = gym.make(env_id, **options)
    digest = hashlib.sha256()
    _, first = env.reset(seed=5)
    digest.update(
        f"{[str(move) for move in env.unwrapped.moves]}".encode() + env.observation_space.high.tobytes()
    )
    for observation, *scalars, info in rollout(env, first, 1500):
        digest.update(observation.tobytes() + info.pop("action_mask").tobytes() + f"{scalars}{info}".encode())
    return digest.hexdigest()[:16]


@pytest.mark.parametrize(("env_id", "options", "digest"), json.loads((DATA / "v0.json").read_text()))
def test_v0_never_changes(env_id, options, digest):
    assert trajectory_digest(env_id, options) == digest


@every_variant
@pytest.mark.parametrize(
    ("observation", "perfect"), [*product(["board", "onehot"], [False, True]), ("menu", False)]
)
def test_the_env_passes_gymnasiums_checker(env_id, observation, perfect):
    with warnings.catch_warnings(action="error"):
        env = gym.make(env_id, observation=observation, perfect_information=perfect)
        check_env(env.unwrapped)
    assert all(step[0] in env.observation_space for step in rollout(env, env.reset(seed=0)[1], 200))


def test_the_action_tables_have_their_documented_sizes_and_order():
    assert [gym.make(env_id).action_space.n for env_id in IDS] == [1153, 82, 946, 946, 1153]
    moves = SolitaireEnv("titan", rules={"ranks": 5}).moves
    assert (
        str([moves[n] for n in (0, 13, 727, 728, 736, 1151, 1152)])
        == "[t0>t1:1, t0>t2:1, t7>t6:13, t0>f, fAC>t0, fKS>t7, deal]"
    )


@given(ANY_RULES, st.integers(0, 2**40), st.booleans())
@pytest.mark.slow
def test_the_mask_is_the_legal_moves_without_repeats(rules, deal, perfect):
    env = SolitaireEnv(rules, perfect_information=perfect)
    rng = random.Random(deal)
    model = Model(rules, deck_of(deal, rules.ranks))
    (_, info) = env.reset(options={"deal": deal})
    history = []
    for _ in range(120):
        history.append(model.position(perfect))
        assert (moves := offered(env, info)) == model.mask(history, perfect)
        assert np.array_equal(env.action_masks(), info["action_mask"])
        if not moves:
            assert not model.stock
            break
        move = rng.choice(sorted(moves - {"deal"} if rng.random() < 0.7 else moves) or ["deal"])
        model.play(move)
        *_, info = env.step(action_of(env, move))
        history = [] if move == "deal" else history


def test_the_mask_forgets_all_but_the_latest_256_positions():
    game = position("titan", "KS QH JS TH 9S 8H 7S 6H 5S 4H 3S 2H")
    env = SolitaireEnv("titan")
    rng = random.Random(0)
    model = Model(game.rules, deck_of(0))
    (_, info) = env.reset(options={"game": game})
    history = []
    model.piles |= {f"t{n}": [str(card) for card in column] for n, column in enumerate(game.tableau)}
    for _ in range(700):
        history.append(model.position(False))
        assert (moves := offered(env, info)) == model.mask(history, False)
        move = rng.choice(sorted(move for move in moves if move != "deal" and "t7" not in move))
        model.play(move)
        *_, info = env.step(action_of(env, move))
    assert len(set(history)) < len(history)


@every_variant
def test_allowing_repeats_gives_exactly_the_legal_moves(env_id):
    env = gym.make(env_id, allow_repeats=True)
    _, info = env.reset(seed=1)
    for seed in range(8):
        assert offered(env, info) == legal(env.unwrapped.game)
        info = rollout(env, info, 1, seed)[0][-1]


@pytest.mark.parametrize(("reward", "down", "up"), [("progress", -1 / 104, 1 / 104), ("win", 0, 0)])
def test_a_cycle_has_zero_reward_and_a_win_has_reward_one(reward, down, up):
    env = gym.make(TITAN, reward=reward, allow_repeats=True)
    env.reset(options={"game": Game.parse(LAST_CARD, "titan")})
    steps = [env.step(action_of(env, move)) for move in ("fKH>t0", "t0>f", "t3>f")]
    assert [step[1:3] for step in steps] == [(down, False), (up, False), (1 + up, True)]
    assert steps[-1][-1]["is_success"]
    assert not steps[-1][-1]["action_mask"].any()
    with pytest.raises(ResetNeeded, match="over"):
        env.step(0)
    with pytest.raises(ValueError, match="finished game"):
        env.reset(options={"game": env.unwrapped.game})


@every_variant
def test_a_masked_action_only_uses_a_step_or_raises(env_id):
    env = gym.make(env_id, max_episode_steps=2)
    strict = gym.make(env_id, on_illegal="raise")
    (before, info) = env.reset(seed=0)
    _ = strict.reset(seed=0)
    masked = info["action_mask"].argmin()
    after, reward, _, truncated, info = env.step(masked)
    assert np.array_equal(before, after)
    assert (reward, truncated, info["illegal_action"]) == (0, False, True)
    assert env.step(masked)[3]
    with pytest.raises(IllegalMoveError, match="is masked: cannot play"):
        strict.step(masked)


@every_id
def test_the_training_deals_that_a_seed_draws_never_change(env_id):
    env = gym.make(env_id)
    draws = splitmix64(2**64 - 1)
    deals = [env.reset(seed=2**64 - 1)[1]["deal"], env.reset()[1]["deal"]]
    assert deals == [2**32 + next(draws) % (2**63 - 2**32) for _ in range(2)]
    assert env.unwrapped.game == Game(env.unwrapped.rules, deal=deals[1])


@every_id
def test_a_used_env_equals_a_fresh_one_after_a_seeded_reset(env_id):
    used = gym.make(env_id)
    fresh = gym.make(env_id)
    rollout(used, used.reset(seed=1)[1], 400)
    assert data_equivalence(*(rollout(env, env.reset(seed=2)[1], 300) for env in (used, fresh)), exact=True)


@every_id
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_continues_identically_and_independently(env_id, clone):
    env = gym.make(env_id)
    info = rollout(env, env.reset(seed=3)[1], 12)[-1][-1]
    other = clone(env)
    assert data_equivalence(rollout(other, info, 300), rollout(env, info, 300), exact=True)


@every_variant
@pytest.mark.parametrize("observation", ["board", "onehot", "menu"])
def test_the_stock_stays_hidden_until_it_is_dealt(env_id, observation):
    decks = [deck_of(3), stock_reordered(deck_of(3), 64)]
    envs = [gym.make(env_id, observation=observation) for _ in decks]
    views = [env.reset(options={"deck": deck}) for env, deck in zip(envs, decks, strict=True)]
    while envs[0].unwrapped.game.stock_size >= 40:
        assert data_equivalence(*views, exact=True)
        views = [env.step(views[0][-1]["action_mask"].argmax()) for env in envs]
    assert envs[0].unwrapped.game.tableau != envs[1].unwrapped.game.tableau


@every_variant
def test_a_board_turns_back_into_its_game(env_id):
    fair, perfect = (gym.make(env_id, perfect_information=flag) for flag in (False, True))
    boards = [rollout(env, env.reset(seed=4)[1], 6)[-1][0] for env in (fair, perfect)]
    rules = fair.unwrapped.rules
    game = fair.unwrapped.game
    assert game_from_board(boards[0], rules, seed=9) == game.redealt(9)
    assert game_from_board(boards[1], rules) == perfect.unwrapped.game


def test_a_board_has_named_parts_in_any_batch_shape():
    game = position("imperial-guards", "AC KS", "", "2D", reserve="3H", foundations="AS 2S")
    observation, _ = SolitaireEnv("imperial-guards").reset(options={"game": game})
    board = split_board(np.tile(observation, (2, 3, 1)))
    assert board.tableau.shape == (2, 3, 8, 104)
    assert board.tableau[1, 2, :3, :3].tolist() == [[1, 52, 0], [0, 0, 0], [6, 0, 0]]
    assert (board.heights[0, 0, 7], board.reserve[0, 0, 0], board.foundations[0, 0, 3].tolist()) == (
        89,
        11,
        [2, 1],
    )
    assert (board.stock_size[0, 0], board.unseen[0, 0].sum(), board.stock) == (8, 8, None)
    third_copy = np.concatenate([observation[1:2], observation[1:]])
    for wrong in (observation / 255, observation[:-1], np.full_like(observation, 2), third_copy):
        with pytest.raises(ValueError, match="'board' observations"):
            split_board(wrong)


def test_the_numbers_of_onehot_are_at_their_documented_indices():
    game = position("titan", "", "2C 9S 8H 7S", foundations="AD AD")
    vector, _ = SolitaireEnv(observation="onehot", perfect_information=True).reset(options={"game": game})
    empty, pile = vector[0:105], vector[105:210]
    assert empty.nonzero()[0].tolist() == [104]
    flags = [[6, 16], [7, 15], [8, 16], [1, 13], [], [8, 16]]  # 7S, 8H, 9S, 2C, no card, and the run's 9S
    assert [card.nonzero()[0].tolist() for card in pile[:102].reshape(6, 17)] == flags
    assert pile[102:] == pytest.approx([3 / 13, (4 / 104) ** 0.5, 0])
    ace_of_clubs, ace_of_diamonds, eight_of_hearts = 1, 2, 31
    assert (vector[944 + eight_of_hearts], vector[996 + ace_of_diamonds]) == (1 / 2, 1)
    assert (vector[1048 + ace_of_clubs], vector[1101]) == pytest.approx((1, 8 / 96))
    stock = vector[1102:].reshape(96, 17)
    game.play("deal")
    dealt = [[column[-1].rank - 1, 13 + "CDHS".index(column[-1].suit)] for column in game.tableau]
    assert [card.nonzero()[0].tolist() for card in stock[:9]] == [*dealt, []]


@every_variant
def test_nothing_returned_shares_memory(env_id):
    env = gym.make(env_id)
    first, info = env.reset(seed=0)
    deal = env.action_space.n - 1
    info["action_mask"][:] = 0
    env.unwrapped.game.play("deal")
    second, *_, later = env.step(deal)
    assert not later["illegal_action"]
    assert split_board(first).stock_size - split_board(second).stock_size == 8
    assert info.keys() == later.keys()


@every_id
@pytest.mark.parametrize(
    "action", [-1, 1153, 2**70, 1.0, True, "1", None, [1], np.array([1]), np.float32(1)], ids=repr
)
def test_a_bad_action_is_refused(env_id, action):
    env = gym.make(env_id).unwrapped
    env.reset(options={"deal": 0})
    with pytest.raises(ValueError, match="an action must be an integer from 0 to"):
        env.step(action)
    assert env.game == Game(env.rules, deal=0)


@every_id
def test_a_step_needs_a_reset(env_id):
    with pytest.raises(ResetNeeded):
        gym.make(env_id).unwrapped.step(0)


@every_variant
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dael": 1}, "did you mean 'deal'"),
        ({"deal": -1}, "deal number"),
        ({"deal": 1, "deck": deck_of(1)}, "conflict"),
        ({"deck": deck_of(0)[1:]}, "3D is missing"),
        ({"game": "titan"}, "must be a Game"),
        ({"game": Game(Rules(ranks=5), deal=0)}, "not the environment's"),
    ],
)
def test_a_bad_reset_changes_nothing(env_id, options, cause):
    env = gym.make(env_id)
    twin = gym.make(env_id)
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(ValueError, match=cause):
        env.reset(seed=1, options=options)
    assert env.unwrapped.game == twin.unwrapped.game
    assert env.reset()[1]["deal"] == twin.reset()[1]["deal"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"observaton": "board"}, "did you mean 'observation'"),
        ({"reward": "score"}, "unknown reward"),
        ({"allow_repeats": "no"}, "True or False"),
        ({"rules": "giant"}, "a Rules or a mapping"),
        ({"rules": Rules(), "deal_when": "stuck"}, "conflicts"),
    ],
)
def test_a_bad_option_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(TITAN, **options)


@every_id
@pytest.mark.parametrize("deal_when", ["anytime", "stuck"])
def test_a_policy_that_avoids_the_deal_still_ends_its_episode(env_id, deal_when):
    env = gym.make(env_id, deal_when=deal_when, max_episode_steps=-1, on_illegal="raise")
    _, info = env.reset(seed=0)
    for _ in range(2000):
        _, _, terminated, _, info = env.step(info["action_mask"].argmax())
        if terminated:
            break
    assert terminated


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_assigned_generator_decides_the_deals(make):
    def first_deal(seed):
        env = make(TITAN)
        env.unwrapped.np_random = np.random.default_rng(seed)
        return env.reset()[1]["deal"]

    assert first_deal(0) == first_deal(0) != first_deal(1)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("kind", [TypeError, ValueError])
def test_an_unknown_keyword_is_both_kinds_of_error(make, kind):
    with pytest.raises(kind, match="unexpected keyword argument 'frameskip'"):
        make(TITAN, frameskip=1)
