"""The simulator gives the env's results, does not reveal the stock, and refuses invalid states."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from model import deck_of
from support import ANY_RULES, TITAN, any_positions, position, stock_reordered

from solitaire_env import (
    Game,
    IllegalMoveError,
    Simulator,
    SolitaireEnv,
    SolitaireVectorEnv,
    States,
    game_from_board,
    sample_actions,
)

SIM = Simulator("titan")
DEAL = 1152
OPTIONS = st.fixed_dictionaries(
    {"reward": st.sampled_from(["progress", "shaped", "win"]), "allow_repeats": st.booleans()}
).flatmap(
    lambda shared: st.sampled_from(
        [shared | {"observation": "menu"}]
        + [
            shared | {"observation": kind, "perfect_information": flag}
            for kind in ("board", "onehot")
            for flag in (False, True)
        ]
    )
)


def played_states(count, steps=30):
    """States of Titan with histories of many lengths."""
    step = SIM.observe(SIM.start(range(count)))
    rng = np.random.default_rng(0)
    for _ in range(steps):
        step = SIM.step(step.states, sample_actions(step.masks, rng))
    return step.states


def seen(states):
    """The observable content of some states: their games, including the stocks, and their masks."""
    return list(zip(map(str, SIM.games(states)), map(bytes, SIM.observe(states).masks), strict=True))


@given(ANY_RULES, OPTIONS, st.integers(0, 2**40))
@pytest.mark.slow
def test_step_gives_what_the_env_gives(rules, options, seed):
    sim = Simulator(rules, **options)
    envs = SolitaireVectorEnv(8, rules, max_episode_steps=None, **options)
    (observations, info) = envs.reset(seed=seed)
    rng = np.random.default_rng(seed)
    step = sim.observe(sim.start(info["deal"]))
    live = np.ones(8, bool)
    assert data_equivalence(step[1:3], (observations, info["action_mask"]), exact=True)
    for _ in range(150):
        actions = sample_actions(info["action_mask"], rng)
        actions[0] = rng.integers(sim.action_space.n)
        step = sim.step(step.states, actions)
        fresh = sim.step(envs.states, actions)
        observations, rewards, terminated, _, info = envs.step(actions)
        for ours in (step, fresh):
            for mine, theirs in zip(
                ours[1:], (observations, info["action_mask"], rewards, terminated), strict=True
            ):
                assert np.array_equal(mine[live], theirs[live])
        assert step.terminated[~live].all()
        assert not step.rewards[~live].any()
        live &= ~terminated


def test_a_history_that_has_wrapped_round_is_kept():
    env = SolitaireEnv("titan")
    rng = np.random.default_rng(0)
    _, info = env.reset(options={"game": position("titan", "KS QH JS TH 9S 8H 7S 6H 5S 4H 3S 2H")})
    states = env.states
    wanted = np.array(["t7" not in str(move) and str(move) != "deal" for move in env.moves])
    for _ in range(700):
        action = sample_actions(info["action_mask"] * wanted, rng)
        states, _, masks, *_ = SIM.step(states, [action])
        *_, info = env.step(action)
        assert np.array_equal(masks[0], info["action_mask"])
    assert states.nbytes == 152 + 8 * 256


def test_no_method_changes_its_input():
    states = played_states(20)
    before = pickle.dumps(states)
    SIM.step(states, np.full(20, DEAL)), SIM.redeal(states, 0), SIM.keys(states), SIM.observe(states)
    states[:5][:] = states[19]
    copy.copy(states)[:] = states[19]
    assert pickle.dumps(states) == before


@pytest.mark.parametrize("observation", ["board", "menu"])
def test_a_reset_takes_states_with_their_histories(observation):
    states = played_states(6, 9)
    sim = Simulator("titan", observation=observation)
    envs = gym.make_vec(TITAN, 6, observation=observation)
    env = gym.make(TITAN, observation=observation)
    observations, info = envs.reset(options={"states": states})
    assert data_equivalence((observations, info["action_mask"]), sim.observe(states)[1:3], exact=True)
    assert info["deal"].tolist() == list(range(6))
    env.reset(options={"states": states[4]})
    envs.reset(options={"states": states[::-1], "reset_mask": np.arange(6) == 1})
    assert seen(envs.unwrapped.states[:3]) == seen(
        States.concatenate([states[0], env.unwrapped.states, states[2]])
    )
    envs.reset(options={"states": list(states)})
    assert seen(envs.unwrapped.states) == seen(states)
    envs.reset(options={"states": states[2]})
    assert seen(envs.unwrapped.states) == seen(states[[2] * 6])


@given(ANY_RULES, st.integers(0, 2**40), st.integers(0, 2**64 - 1))
def test_redeal_from_observations_and_keys_do_not_depend_on_the_stock_order(rules, deal, seed):
    sim = Simulator(rules)
    envs = SolitaireVectorEnv(2, rules)
    deck = deck_of(deal, rules.ranks)
    games = [Game(rules, deck=cards) for cards in (deck, stock_reordered(deck, 8 * rules.opening_rows))]
    boards, _ = envs.reset(options={"game": games})
    assert len(set(sim.keys(envs.states))) == 1
    for guesses in (sim.redeal(envs.states, [seed, seed]), sim.from_observations(boards, [seed, seed])):
        assert (
            sim.games(guesses)
            == [games[0].redealt(seed)] * 2
            == [game_from_board(boards[0], rules, seed=seed)] * 2
        )
        assert np.array_equal(sim.keys(guesses), sim.keys(envs.states))


def test_a_redeal_keeps_the_history_and_forgets_the_deal_number():
    states = played_states(40, 12)
    guesses = SIM.redeal(states, 7)
    assert data_equivalence(SIM.observe(guesses)[1:], SIM.observe(states)[1:], exact=True)
    assert not np.array_equal(
        SIM.observe(SIM.from_observations(SIM.observe(states).observations, 7)).masks,
        SIM.observe(states).masks,
    )
    assert SIM.games(guesses) == [game.redealt(7 + row) for row, game in enumerate(SIM.games(states))]
    assert {game.deal for game in SIM.games(guesses)} == {None}


def test_a_board_that_shows_its_stock_keeps_it():
    sim = Simulator("titan", perfect_information=True)
    board = sim.observe(sim.start([3])).observations[0]
    assert sim.games(sim.from_observations(board, 0)) == [Game("titan", deal=3)]
    board[174] = board[175]
    with pytest.raises(ValueError, match="not 'board' observations"):
        sim.from_observations(board, 0)


def test_keys_are_equal_exactly_when_boards_are():
    sim = Simulator("titan", rules={"ranks": 5}, allow_repeats=True)
    rng = np.random.default_rng(0)
    step = sim.observe(sim.start([0] * 200))
    pairs = set()
    for _ in range(40):
        step = sim.step(step.states, sample_actions(step.masks, rng))
        pairs |= set(zip(sim.keys(step.states).tolist(), map(bytes, step.observations), strict=True))
    assert 8000 > len(pairs) == len(dict(pairs)) == len({board for _, board in pairs}) > 1000


INDICES = st.one_of(
    st.integers(-12, 11),
    st.slices(12),
    st.lists(st.integers(-12, 11), max_size=15),
    st.lists(st.booleans(), min_size=12, max_size=12).map(np.array),
)


@given(st.lists(st.tuples(INDICES, st.integers(0, 11)), max_size=12))
def test_states_act_like_an_array(assignments):
    states = played_states(12)
    rows = np.arange(12)
    originals = seen(states)
    for index, shift in assignments:
        sources = (np.arange(np.size(rows[index])) + shift) % 12
        states[index] = states[sources]
        rows[np.atleast_1d(np.arange(12)[index])] = rows[sources]
        assert seen(states[index]) == [originals[row] for row in np.atleast_1d(rows[index])]
    whole = pickle.loads(pickle.dumps(States.concatenate([states, *states[:2], states[[]]])))
    assert seen(whole) == [originals[row] for row in [*rows, *rows[:2]]]


def test_a_pool_that_is_refilled_many_times_stays_small():
    states = played_states(50)
    pool = States(50)
    for row in range(2000):
        pool[row % 50] = states[row % 50]
    assert seen(pool) == seen(states)
    assert pool.nbytes < 2 * states.nbytes


def test_states_over_read_only_memory_can_be_assigned_to():
    buffers = []
    states = played_states(4)
    data = pickle.dumps(states, 5, buffer_callback=buffers.append)
    shared = pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
    shared[:] = states[::-1]
    assert seen(shared) == seen(states)[::-1]


def half_filled():
    pool = States(2)
    pool[0] = SIM.start([0])
    return pool


@pytest.mark.parametrize(
    "use",
    [
        lambda states: SIM.step(states, [DEAL, DEAL]),
        lambda states: SIM.redeal(states, 0),
        lambda states: gym.make_vec(TITAN, 2).reset(options={"states": states}),
        SIM.observe,
        SIM.keys,
        SIM.games,
        SIM.moves,
    ],
)
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (half_filled, "slot 1 .* never filled"),
        (lambda: States(2), "slot 0 .* never filled"),
        (lambda: Simulator("giant").start([0, 1]), "are of giant"),
        (lambda: Simulator("titan", rules={"ranks": 5}).start([0, 1]), "ranks"),
        (lambda: Simulator("titan", allow_repeats=True).start([0, 1]), "allow_repeats=True"),
        (lambda: np.zeros(2), "expected States"),
    ],
)
def test_incompatible_and_unfilled_states_are_refused(use, make, cause):
    with pytest.raises(ValueError, match=cause):
        use(make())


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda states: SIM.step(states, [DEAL, 1153]), "outside 0 to 1152"),
        (lambda states: SIM.step(states, [DEAL, -1]), "outside 0 to 1152"),
        (lambda states: SIM.step(states, [DEAL]), "shape"),
        (lambda states: SIM.step(states, [1.0, 2.0]), "integers"),
        (lambda states: SIM.redeal(states, [1]), "1 seeds for 2 states"),
        (lambda states: SIM.redeal(states, [1, -1]), "a seed must be"),
        (lambda states: SIM.redeal(states, [1, 2**64]), "a seed must be"),
        (lambda states: SIM.redeal(states, np.ones(2)), "a seed must be"),
        (lambda states: SIM.redeal(states, None), "a seed must be"),
        (lambda states: SIM.from_games([Game("giant", deal=0)]), r"rules \(giant\) are not"),
        (lambda states: SIM.from_games(states), "expected a Game, not States"),
        (lambda states: SIM.from_games(str(Game(deal=0))), "expected a Game, not str"),
        (lambda states: SIM.start([-1]), "a deal number"),
        (lambda states: SIM.start(range(2**62)), "longer than the limit"),
        (lambda states: SIM.from_observations(np.zeros((2, 174), np.uint8), 0), "not a position of titan"),
        (
            lambda states: SIM.from_observations(
                Simulator("giant").observe(Simulator("giant").start([0])).observations, 0
            ),
            "not a position of titan",
        ),
        (
            lambda states: SIM.from_observations(
                SolitaireEnv("imperial-guards").reset(
                    options={"game": position("imperial-guards", "KS", reserve="3H")}
                )[0],
                0,
            ),
            "not a position of titan",
        ),
        (lambda states: states.__setitem__(slice(None), states[[0, 1, 0]]), "3 states into 2 slots"),
        (lambda states: states.__setitem__(0, Simulator("giant").start([0])), "are of giant"),
        (lambda states: States.concatenate([states, Simulator("giant").start([0])]), "are of giant"),
        (lambda states: gym.make(TITAN).reset(options={"states": states}), "2 states for one game"),
        (lambda states: gym.make_vec(TITAN, 3).reset(options={"states": states}), "2 states for 3 games"),
    ],
)
def test_invalid_input_raises_and_changes_nothing(mistake, cause):
    states = played_states(2)
    with pytest.raises(ValueError, match=cause):
        mistake(states)
    assert seen(states) == seen(played_states(2))


@pytest.mark.parametrize("index", [2, [0, -3], (0, 1), None, 0.5, [0.5], "0", [[0]], True, [True]], ids=repr)
def test_a_bad_index_raises(index):
    with pytest.raises(IndexError):
        SIM.start([0, 1])[index]


def test_a_masked_action_leaves_its_state_unchanged():
    states = played_states(3, 5)
    step = SIM.step(states, SIM.observe(states).masks.argmin(axis=1))
    assert seen(step.states) == seen(states)
    assert not step.rewards.any()


def test_a_masked_action_raises_on_request():
    sim = Simulator("titan", on_illegal="raise")
    with pytest.raises(IllegalMoveError, match="action 12 for state 1 is masked: cannot play"):
        sim.step(sim.start([0, 1]), [DEAL, 12])


def test_a_finished_state_starts_no_episode():
    env = SolitaireEnv("titan")
    env.reset(options={"game": Game.parse("foundations: KC KC KD KD KH KH KS QS\nt0: KS", "titan")})
    env.step(728)
    with pytest.raises(ValueError, match="finished game"):
        env.reset(options={"states": env.states})


@given(any_positions(), OPTIONS)
def test_from_games_gives_what_a_reset_to_the_game_gives(game, options):
    sim = Simulator(game.rules, **options)
    numbered = Game(game.rules, deal=5)
    step = sim.observe(sim.from_games(iter([game, numbered])))
    assert [(found, found.deal) for found in sim.games(step.states)] == [(game, None), (numbered, 5)]
    assert sim.games(sim.from_games(game)) == [game]
    envs = SolitaireVectorEnv(2, game.rules, **options)
    if step.terminated[0]:
        with pytest.raises(ValueError, match="finished game"):
            envs.reset(options={"game": game})
        return
    observations, info = envs.reset(options={"game": [game, numbered]})
    assert data_equivalence(step[1:3], (observations, info["action_mask"]), exact=True)
    actions = step.masks.argmax(axis=1)
    assert np.array_equal(sim.step(step.states, actions).masks, envs.step(actions)[-1]["action_mask"])


@given(ANY_RULES, OPTIONS, st.integers(0, 2**40))
def test_moves_names_the_move_that_each_action_plays(rules, options, seed):
    sim = Simulator(rules, **options)
    envs = SolitaireVectorEnv(3, rules, **options)
    (_, info) = envs.reset(seed=seed)
    rng = np.random.default_rng(seed)
    for _ in range(6):
        states = envs.states
        actions = sample_actions(info["action_mask"], rng)
        moves = sim.moves(states)
        assert moves == envs.moves
        games = sim.games(states)
        for row in np.flatnonzero(info["action_mask"].any(axis=1)):
            games[row].play((moves[row] if options["observation"] == "menu" else moves)[actions[row]])
        assert games == sim.games(sim.step(states, actions).states)
        *_, info = envs.step(actions)


def test_no_games_give_no_states_and_no_menus():
    sim = Simulator("titan", observation="menu")
    assert sim.moves(sim.from_games([])) == ()


def test_a_simulator_pickles_with_its_options():
    sim = pickle.loads(pickle.dumps(Simulator("giant", observation="menu", menu_size=3)))
    assert sim.observe(sim.start([0])).masks.shape == (1, 3)
