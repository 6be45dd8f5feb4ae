"""Any agent's games export as conversations that replay through the text env."""

import gzip
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest
from model import deck_of
from support import DATA, TITAN_TEXT, listed_moves, read_lines, write_lines

from solitaire_agents import evaluate_agent, export_results, replay_game, solve_deals
from solitaire_agents.results import export_chat
from solitaire_env import Rules

SHORT = Rules.of("imperial-guards", ranks=6)


export_all = partial(export_results, whole_games=True, allow_test_deals=True)
EXPORT_ALL = "export --whole-games --allow-test-deals"


def check_replays(results, chat):
    """Check that playing the replies, one round each, reproduces the recorded prompts and games."""
    lines = read_lines(chat)
    assert lines
    for index, line in enumerate(lines):
        env = gym.make(TITAN_TEXT, **line["env_options"])
        prompt, _ = env.reset(options={key: line[key] for key in ("deal", "deck") if key in line})
        replies = []
        for asked, answered in zip(line["messages"][::2], line["messages"][1::2], strict=True):
            assert (asked, answered["role"]) == ({"role": "user", "content": prompt}, "assistant")
            replies.append(answered["content"].removeprefix("<answer>").removesuffix("</answer>").split(", "))
            prompt, *_, info = env.step(answered["content"])
        _, *positions = replay_game(results, index=index)
        assert [move for reply in replies for move in reply] == [str(move) for _, move in positions]
        assert all(reply[-1] == "deal" for reply in replies[:-1])
        assert (env.unwrapped.game, info["is_success"]) == (positions[-1][0], line["outcome"] == "won")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rules", "agent", "options"),
    [
        ("titan", "greedy", {"deals": [3, 4]}),
        ("titan", "random", {"decks": [deck_of(3)], "max_episode_steps": 30}),
        (SHORT, "random", {"deals": 2, "env_options": {"allow_repeats": True}, "max_episode_steps": 90}),
        (SHORT, lambda _, masks: masks.argmax(axis=1), {"deals": 2, "env_options": {"observation": "menu"}}),
    ],
)
def test_exported_replies_replay_as_the_same_games(rules, agent, options):
    evaluation = evaluate_agent(rules, agent, out="games.jsonl", **options)
    made = export_all("games.jsonl", Path("chat.jsonl"), format="chat")
    replies = sum(len(line["messages"]) for line in read_lines(made.path)) // 2
    assert (made.games, made.replies) == (evaluation.deals, replies)
    check_replays("games.jsonl", "chat.jsonl")


def test_a_file_of_the_first_release_exports():
    export_all(DATA / "formats-1" / "games.jsonl", "chat.jsonl", format="chat")
    check_replays(DATA / "formats-1" / "games.jsonl", "chat.jsonl")


@pytest.mark.parametrize("player", ["the solver", "random"])
def test_games_that_used_hidden_cards_export_with_a_warning(solitaire, player):
    if player == "random":
        evaluate_agent(SHORT, player, deals=2, env_options={"perfect_information": True}, out="games.jsonl")
    else:
        solve_deals(SHORT, nodes=20_000, deals=2, out="games.jsonl")
    run = solitaire(f"{EXPORT_ALL} games.jsonl chat.jsonl --format chat")
    assert run.status == 0
    assert run.out.startswith("chat.jsonl: 2 games")
    assert run.err.startswith(f"solitaire: warning: {player} saw the stock, so its moves use hidden cards")
    check_replays("games.jsonl", "chat.jsonl")


def test_the_flags_choose_the_games_and_the_prompts(solitaire):
    evaluation = evaluate_agent(Rules(ranks=9), "greedy", deals=8, out="games.jsonl")
    for out in ("chat.jsonl", "chat.jsonl.gz"):
        solitaire(f"{EXPORT_ALL} games.jsonl {out} --format chat --wins-only --rules-once --hide-moves")
    assert gzip.decompress(Path("chat.jsonl.gz").read_bytes()) == Path("chat.jsonl").read_bytes()
    lines = read_lines("chat.jsonl")
    assert 0 < len(lines) == evaluation.wins < 8
    prompts = [message["content"] for message in lines[0]["messages"][::2]]
    assert [index for index, prompt in enumerate(prompts) if "You are playing" in prompt] == [0]
    assert not any(map(listed_moves, prompts))


def test_a_round_too_long_for_one_reply_is_divided(monkeypatch):
    longest = len("<answer></answer>") + export_chat._MOST_MOVES_IN_A_REPLY * len("t0>t1:13, ")
    assert longest <= gym.make(TITAN_TEXT).action_space.max_length
    monkeypatch.setattr(export_chat, "_MOST_MOVES_IN_A_REPLY", 1)
    evaluate_agent(SHORT, "greedy", deals=1, out="games.jsonl")
    made = export_all("games.jsonl", "chat.jsonl", format="chat")
    assert made.replies == len(read_lines("games.jsonl")[1]["moves"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("games.jsonl old.jsonl --format chat", "old.jsonl exists"),
        ("games.jsonl ./games.jsonl --format chat --overwrite", "is the input"),
        ("games.jsonl . --format chat --overwrite", "is not a file"),
        ("games.jsonl old.jsonl --format chat --overwrite --wins-only", "no games to export"),
        ("illegal.jsonl old.jsonl --format chat --overwrite", "deal 1: move 3 does not replay"),
        ("garbled.jsonl old.jsonl --format chat --overwrite", "deal 1: '7' is not a move"),
        (
            "long.jsonl old.jsonl --format chat --overwrite",
            "move 4 does not replay. The game is already over",
        ),
        ("games.jsonl new.jsonl", "use --format chat"),
        ("games.jsonl new.jsonl --format chats", "did you mean 'chat'"),
        ("games.jsonl new.jsonl --format chat --reward win", "for the minari format"),
        ("games.jsonl new-v0 --rules-once", "for the chat format"),
    ],
)
def test_a_refused_export_changes_no_file(solitaire, line, cause):
    evaluate_agent("titan", "greedy", deals=2, max_episode_steps=3, out="games.jsonl")
    *lines, last = read_lines("games.jsonl")
    for name, moves in {"illegal": ["deal", "deal", "t0>t0"], "garbled": [7], "long": ["deal"] * 4}.items():
        write_lines(f"{name}.jsonl", [*lines, last | {"moves": moves}])
    Path("old.jsonl").write_text("mine")
    before = {path.name: path.read_bytes() for path in Path().iterdir()}
    run = solitaire(f"{EXPORT_ALL} {line}")
    assert run.status == 2
    assert cause in run.err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("target", ["chat.jsonl --format chat", "solitaire/games-v0"])
def test_test_deals_are_exported_only_with_a_flag(solitaire, target):
    evaluate_agent(SHORT, "greedy", deals=[2_000_000, 1_000_000, 5], out="games.jsonl")
    assert "test deal 5" in (error := solitaire(f"export games.jsonl {target}").err)
    assert "--allow-test-deals" in error
    assert solitaire(f"export games.jsonl {target} --allow-test-deals").status == 0


def test_a_game_that_is_not_won_ends_with_its_last_progress():
    evaluation = evaluate_agent(
        "titan", "greedy", deals=4, split="validation", max_episode_steps=500, out="games.jsonl"
    )
    lengths = []
    for index in range(4):
        positions = [game for game, _ in replay_game("games.jsonl", index=index)]
        cards = [game.foundation_cards for game in positions]
        stocks = [game.stock_size for game in positions]
        lengths.append(max(cards.index(max(cards)), stocks.index(min(stocks))))
    assert sum(lengths) < 4 * evaluation.mean_moves
    export_results("games.jsonl", "chat.jsonl", format="chat")
    replies = [
        [message["content"] for message in line["messages"][1::2]] for line in read_lines("chat.jsonl")
    ]
    assert [", ".join(game).count(",") + 1 for game in replies] == lengths
    episodes = list(export_results("games.jsonl", "solitaire/games-v0", observation="board"))
    assert [len(episode) for episode in episodes] == lengths
    assert all(episode.truncations[-1] != episode.terminations[-1] for episode in episodes)


def test_overwrite_replaces_the_file(solitaire):
    evaluate_agent("titan", "greedy", deals=1, max_episode_steps=3, out="games.jsonl")
    Path("chat.jsonl").write_text("mine")
    assert solitaire(f"{EXPORT_ALL} games.jsonl chat.jsonl --format chat --overwrite").status == 0
    check_replays("games.jsonl", "chat.jsonl")
