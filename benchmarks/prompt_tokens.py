"""The sizes of prompts and replies in tokens, in the games of `ppo`. Needs the llm extra.

python benchmarks/prompt_tokens.py [deals] [tokenizer]
"""

import json
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
from transformers import AutoTokenizer

from solitaire_agents import evaluate_agent, export_results
from solitaire_env import Game, SolitaireEnv, TextInterface

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def conversations(variant, deals):
    with tempfile.TemporaryDirectory() as folder:
        games = Path(folder, "games.jsonl")
        evaluate_agent(variant, "ppo", deals=deals, split="validation", out=games)
        chat = export_results(games, Path(folder, "chat.jsonl"), format="chat", whole_games=True)
        return [json.loads(line) for line in chat.path.read_text().splitlines()]


def prompts_after_each_move(game):
    """The prompts of a model that plays this game with one move in each reply."""
    env = gym.make("solitaire/TitanText-v0", **game["env_options"])
    yield env.reset(options={"deal": game["deal"]})[0]
    for reply in game["messages"][1::2]:
        for move in reply["content"].removeprefix("<answer>").removesuffix("</answer>").split(", "):
            yield env.step(move)[0]


def prompt_with_many_moves():
    """Titan with all cards in runs of 13 on four columns, beside four empty columns."""
    columns = [
        " ".join(rank + suits[index % 2] for index, rank in enumerate("KQJT98765432A"))
        for suits in ("CD", "DC", "HS", "SH")
    ]
    game = Game.parse("\n".join(f"t{n}: {run} {run}" for n, run in enumerate(columns)), "titan")
    return TextInterface(SolitaireEnv("titan")).reset(options={"game": game})[0]


def main(deals="50", name=TOKENIZER):
    tokenizer = AutoTokenizer.from_pretrained(name)

    def sizes(texts):
        counts = [len(ids) for ids in tokenizer(list(texts), add_special_tokens=False)["input_ids"]]
        return f"median {np.median(counts):.0f}, largest {max(counts)}"

    for variant in ("titan", "imperial-guards"):
        games = conversations(variant, int(deals))
        messages = [message["content"] for game in games for message in game["messages"]]
        print(f"{variant}: {len(messages) / 2 / len(games):.1f} rounds a game")
        print("  rules:", sizes([TextInterface(SolitaireEnv(variant)).rules_text]))
        print("  prompts, a round to a reply:", sizes(messages[::2]))
        print(
            "  prompts, a move to a reply:", sizes(p for game in games for p in prompts_after_each_move(game))
        )
        print("  replies of one round:", sizes(messages[1::2]))
    print("a constructed position of titan:", sizes([prompt_with_many_moves()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
