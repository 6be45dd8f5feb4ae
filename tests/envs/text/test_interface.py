"""`TextInterface` and the `Text` ids."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from support import ANY_RULES, TEXT_IDS, TITAN, TITAN_TEXT, action_of, listed_moves, offered, position

from solitaire_env import VARIANTS, CutOffReply, Game, Rules, SolitaireEnv, TextInterface

every_id = pytest.mark.parametrize("env_id", TEXT_IDS)


def at_position(*columns, limit=None, **options):
    env = gym.make(TITAN_TEXT, limit, **options)
    env.reset(options={"game": position("titan", *columns, stock=16)})
    return env


def play(env, prompt, replies=12):
    steps = []
    for _ in range(replies):
        steps.append(env.step(listed_moves(prompt)[0]))
        prompt = steps[-1][0]
    return steps


@every_id
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.filterwarnings("error")
def test_an_id_passes_the_checker_and_is_the_wrapper_on_its_variant(env_id):
    env = gym.make(env_id)
    wrapped = TextInterface(gym.make(env_id.replace("Text", "")))
    check_env(env, skip_render_check=env_id != TITAN_TEXT)
    check_env(wrapped, skip_render_check=True)
    assert isinstance(env, TextInterface)
    assert data_equivalence(*(play(each, each.reset(seed=1)[0]) for each in (env, wrapped)), exact=True)


def test_every_variant_has_an_id():
    assert [gym.spec(env_id).kwargs["variant"] for env_id in TEXT_IDS] == list(VARIANTS)


@given(ANY_RULES, st.sampled_from(["progress", "shaped", "win"]), st.booleans(), st.randoms())
def test_a_reply_has_the_effect_of_its_moves_in_the_plain_env(rules, reward, allow_repeats, random):
    options = {"rules": rules, "reward": reward, "allow_repeats": allow_repeats, "on_illegal": "raise"}
    text = gym.make(TITAN_TEXT, 60, **options)
    plain = gym.make(TITAN, 60, **options)
    prompt, _ = text.reset(seed=2)
    _, info = plain.reset(seed=2)
    ending = [False, False]
    while not any(ending):
        assert prompt in text.observation_space
        assert set(listed_moves(prompt)) == offered(plain, info)
        moves = []
        rewards = []
        while len(moves) < 8 and "deal" not in moves and not any(ending):
            action = random.choice(info["action_mask"].nonzero()[0].tolist())
            moves.append(str(plain.unwrapped.moves[action]))
            _, paid, *ending, info = plain.step(action)
            rewards.append(paid)
        prompt, total, *text_ending, text_info = text.step(f"<answer>{', '.join(moves)}, t0>t0</answer>")
        assert (total, text_ending, text_info["moves_played"]) == (sum(rewards), ending, len(moves))
        assert data_equivalence({key: text_info[key] for key in info}, info)
    assert "Game over" in prompt
    assert text.unwrapped.game == plain.unwrapped.game


def test_moves_after_an_illegal_one_or_a_deal_are_not_played():
    env = at_position("AS", "AH", "AD", "5C")
    _, reward, _, _, info = env.step("t0>f, t1>f, t3>f, t2>f")
    assert (reward, info["moves_played"], info["illegal_action"]) == (2 / 104, 2, False)
    assert "5C" in info["refusal"]
    *_, info = env.step("deal, deal")
    assert (info["moves_played"], info["refusal"], env.unwrapped.game.stock_size) == (1, "", 8)


def test_the_time_limit_counts_moves_and_stops_a_reply_that_crosses_it():
    env = at_position("AS", "AH", "AD", "AC", limit=3)
    assert not any(env.step(reply)[3] for reply in ("", "t0>f", "", ""))
    _, _, terminated, truncated, info = env.step("t1>f, t2>f, t3>f")
    assert (terminated, truncated, info["foundation_cards"]) == (False, True, 3)
    with pytest.raises(ResetNeeded):
        env.step("t3>f")


def test_a_win_on_the_last_allowed_move_is_a_win():
    env = gym.make(TITAN_TEXT, 1, reward="win")
    env.reset(options={"game": Game.parse("t0: KS\nfoundations: KC KC KD KD KH KH KS QS", "titan")})
    prompt, reward, terminated, _, info = env.step("t0>f, deal")
    assert (reward, terminated, info["is_success"], prompt.endswith("you won.")) == (1, True, True, True)


@pytest.mark.parametrize(("options", "limit"), [({}, 3), *(({"max_illegal_replies": n}, n) for n in (1, 5))])
def test_replies_in_a_row_without_a_legal_move_end_the_episode(options, limit):
    env = at_position("AS", **options)
    replies = [*[None] * (limit - 1), "t0>f, nonsense", *["t0>f"] * limit]
    steps = [env.step(reply) for reply in replies]
    assert [step[2] for step in steps] == [False] * (2 * limit - 1) + [True]
    assert [step[4]["illegal_action"] for step in steps] == [reply != "t0>f, nonsense" for reply in replies]
    assert (env.replies, env.illegal_replies, steps[-1][1]) == (2 * limit, 2 * limit - 1, 0)
    with pytest.raises(ResetNeeded):
        env.step("deal")
    _, info = env.reset()
    assert (env.replies, env.illegal_replies, info["illegal_action"]) == (0, 0, False)
    assert info.keys() == steps[0][4].keys()


def test_a_reply_that_was_cut_off_plays_nothing_and_is_counted_apart():
    env = at_position("AS", max_illegal_replies=2)
    assert env.step(CutOffReply("<answer>t0>f</answer>, or rather"))[4]["moves_played"] == 0
    assert env.step("pass")[2]
    assert (env.replies, env.illegal_replies, env.cut_off_replies) == (2, 1, 1)


@given(st.text(st.characters(exclude_categories=())))
def test_any_string_is_an_action_and_leads_to_a_prompt_in_the_space(reply):
    env = at_position("AS")
    assert reply in env.action_space
    assert env.step(reply)[0] in env.observation_space


def test_a_reply_is_read_up_to_the_stated_length():
    env = at_position("AS", max_illegal_replies=None)
    longest = "🂡\x00\ud800t0>f".rjust(env.action_space.max_length)
    assert [reply in env.action_space for reply in (longest, f" {longest}", 3)] == [True, False, False]
    assert [env.step(f" {longest}")[4]["moves_played"] for _ in range(4)] == [0] * 4
    assert env.step(np.str_(longest))[4]["moves_played"] == 1


@pytest.mark.parametrize("reply", [1152, b"deal", ["deal"], {"content": "deal"}, np.zeros(3)])
def test_a_reply_of_another_type_is_refused_and_not_counted(reply):
    env = at_position("AS")
    with pytest.raises(ValueError, match=f"not a {type(reply).__name__}"):
        env.step(reply)
    assert env.replies == 0


def test_changing_an_info_changes_nothing_later():
    env = at_position("AS")
    env.step("t0>f")[4]["action_mask"].fill(0)
    assert env.step("")[4]["action_mask"][action_of(env, "deal")]


@pytest.mark.parametrize(("show_rules", "shown"), [(True, [1, 1]), ("first", [1, 0]), (False, [0, 0])])
def test_options_leave_out_the_rules_and_the_moves(show_rules, shown):
    env = gym.make(TITAN_TEXT, show_rules=show_rules, show_moves=False)
    for _ in range(2):
        prompts = [env.reset(seed=0)[0], env.step("deal")[0]]
        assert [prompt.count(env.rules_text) for prompt in prompts] == shown
        assert not any(map(listed_moves, prompts))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_game_continues_identically(duplicate):
    env = gym.make(TITAN_TEXT, show_rules="first")
    play(env, env.reset(seed=3)[0], 5)
    env.step("nonsense")
    twins = [duplicate(env), env]
    assert data_equivalence(*(play(twin, twin.step("nonsense")[0]) for twin in twins), exact=True)


def test_the_spec_survives_json_with_every_option():
    game_options = {"rules": {"ranks": 5}, "deal_when": "stuck", "reward": "shaped", "max_episode_steps": 3}
    text_options = {"show_rules": "first", "max_illegal_replies": None}
    made = gym.make(TITAN_TEXT, **game_options, **text_options)
    expected = play(made, made.reset(seed=0)[0], 3)
    assert (made.unwrapped.rules, expected[-1][3]) == (Rules(ranks=5, deal_when="stuck"), True)
    for env in (made, TextInterface(gym.make(TITAN, **game_options), **text_options)):
        again = gym.make(EnvSpec.from_json(env.spec.to_json()))
        assert again.spec == env.spec
        assert data_equivalence(play(again, again.reset(seed=0)[0], 3), expected, exact=True)
    released = made.spec.to_json().replace("text.interface", "text.registered")  # as release 1.2.0 wrote it
    assert gym.make(EnvSpec.from_json(released)).reset(seed=0)[0] == made.reset(seed=0)[0]
    assert not listed_moves(made.spec.make(show_moves=False).reset()[0])


@pytest.mark.parametrize(
    ("mode", "vector_kwargs"),
    [
        (None, {}),
        ("sync", {}),
        ("async", {}),
        ("async", {"copy": False}),
        ("async", {"shared_memory": False}),
    ],
)
def test_a_batch_gives_the_prompts_of_single_envs(mode, vector_kwargs):
    options = {"rules": {"ranks": 6}, "max_illegal_replies": 1}
    envs = gym.make_vec(TITAN_TEXT, 2, mode, vector_kwargs, **options)
    first, second = (gym.make(TITAN_TEXT, **options) for _ in range(2))
    assert envs.reset(seed=4)[0] == (first.reset(seed=4)[0], second.reset(seed=5)[0])
    prompts, _, terminated, _, info = envs.step(["deal", "🙂"])
    assert tuple(prompts) == (first.step("deal")[0], second.step("🙂")[0])
    assert (terminated.tolist(), info["moves_played"].tolist()) == ([False, True], [1, 0])
    later = envs.step(envs.action_space.sample())[0]
    assert later[1] == second.reset()[0]
    assert later in envs.observation_space
    assert pickle.loads(pickle.dumps(later)) == (later[0], later[1])
    assert (prompts != later) == vector_kwargs.get("copy", True)
    envs.close()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gym.make(TITAN_TEXT, observation="menu"), "with the menu"),
        (lambda: gym.make(TITAN_TEXT, perfect_information=True), "never shows the stock"),
        (lambda: gym.make(TITAN_TEXT, show_rule=False), "did you mean 'show_rules'"),
        (lambda: gym.make(TITAN_TEXT, show_rules="never"), "True, False or 'first'"),
        (lambda: gym.make(TITAN_TEXT, show_moves="no"), "True or False"),
        (lambda: gym.make(TITAN_TEXT, max_illegal_replies=0), "at least 1"),
        (lambda: TextInterface(gym.make(TITAN_TEXT)), "own actions"),
        (lambda: TextInterface(gym.make_vec(TITAN, 2)), "one solitaire env"),
        (lambda: TextInterface(gym.make("CartPole-v1")), "one solitaire env"),
    ],
)
def test_an_env_that_prompts_cannot_describe_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_step_needs_a_reset():
    with pytest.raises(ResetNeeded):
        TextInterface(SolitaireEnv()).step("deal")
