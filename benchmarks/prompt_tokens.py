"""The sizes of prompts and replies in tokens, in the games of `ppo`. Needs the llm extra.

python benchmarks/prompt_tokens.py [deals] [tokenizer]
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from solitaire_agents import evaluate_agent, export_results
from solitaire_env import SolitaireEnv, TextInterface

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def conversations(variant, deals):
    with tempfile.TemporaryDirectory() as folder:
        games = Path(folder, "games.jsonl")
        evaluate_agent(variant, "ppo", deals=deals, split="validation", out=games)
        chat = export_results(games, Path(folder, "chat.jsonl"), format="chat", whole_games=True)
        return [json.loads(line) for line in chat.path.read_text().splitlines()]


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
        print("  replies of one round:", sizes(messages[1::2]))


if __name__ == "__main__":
    main(*sys.argv[1:])
