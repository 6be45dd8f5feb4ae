"""Fine-tune a chat model on puzzles with TRL's GRPO. The reward of a reply is its puzzle's score.

pip install "solitaire-env[llm]" trl
solitaire puzzles titan --count 2000 --level 1 --workers -1 --out puzzles.jsonl
python -m solitaire_agents.examples.grpo puzzles.jsonl --model NAME --out tuned
python -m solitaire_agents.examples.language_model titan --model tuned --puzzles 500

GRPO learns from the differences between replies to one prompt, so the model must sometimes give a legal move.
If it never does, fine-tune it on exported games first.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_agents import Puzzle, load_puzzles
from solitaire_env import CutOffReply


def make_trainer(puzzles: Sequence[Puzzle], model: str, **settings: Any) -> Any:
    """Return a `GRPOTrainer`. `settings` are the arguments of its `GRPOConfig`."""
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer

    config = GRPOConfig(**{"mask_truncated_completions": True, "report_to": "none"} | settings)
    tokenizer = AutoTokenizer.from_pretrained(model)

    def reply_of(tokens: list[int]) -> str:
        """Decode a reply without its end token. Other special tokens are kept: they may mark reasoning."""
        if len(tokens) == config.max_completion_length and tokens[-1] != tokenizer.eos_token_id:
            return CutOffReply(tokenizer.decode(tokens))  # It scores -1, because it may end in a draft.
        return str(tokenizer.decode(tokens[:-1]))

    def puzzle_score(completion_ids: list[list[int]], index: list[int], **_: Any) -> list[float]:
        """TRL passes the tokens of each reply, and the dataset's columns, as keywords."""
        replies = map(reply_of, completion_ids)
        return [puzzles[row].score_reply(reply) for row, reply in zip(index, replies, strict=True)]

    rows = [
        {"prompt": [{"role": "user", "content": puzzle.prompt}], "index": index}
        for index, puzzle in enumerate(puzzles)
    ]
    return GRPOTrainer(model, reward_funcs=puzzle_score, args=config, train_dataset=Dataset.from_list(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("puzzles", help="a file that `solitaire puzzles` wrote")
    parser.add_argument("--model", required=True, help="a chat model's name on the hub, or a folder")
    parser.add_argument("--out", required=True, help="a new folder for the tuned model")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--replies", type=int, default=8, help="the number of replies to each puzzle")
    parser.add_argument("--max-tokens", type=int, default=1024, help="the limit on the tokens in a reply")
    parser.add_argument("--learning-rate", type=float, default=1e-6)
    flags = parser.parse_args()
    try:
        puzzles = load_puzzles(flags.puzzles)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if any(puzzle.split == "test" for puzzle in puzzles):
        parser.error(f"{flags.puzzles} has test puzzles; make puzzles to train on with --split train")
    if any(Path(flags.out).glob("*")):
        parser.error(f"{flags.out} is not empty")

    import torch

    trainer = make_trainer(
        puzzles,
        flags.model,
        output_dir=flags.out,
        max_steps=flags.steps,
        num_generations=flags.replies,
        per_device_train_batch_size=flags.replies,
        max_completion_length=flags.max_tokens,
        learning_rate=flags.learning_rate,
        bf16=torch.cuda.is_available(),
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
