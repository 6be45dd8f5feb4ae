"""Hugging Face's libraries load the chat export, and run the example on a real model."""

import os

import pytest
from support import read_lines

from solitaire_agents import Puzzle, check_results, evaluate_agent, export_results, load_puzzles
from solitaire_agents.examples import grpo, language_model
from solitaire_env import CutOffReply, Rules

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The libraries read these variables on import. Without them, `datasets` and TRL send usage reports.
os.environ |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(autouse=True)
def _usage_reports_are_off():
    import datasets
    import huggingface_hub.constants

    assert not datasets.config.HF_UPDATE_DOWNLOAD_COUNTS
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY


@pytest.mark.parametrize("name", ["chat.jsonl", "chat.jsonl.gz"])
def test_datasets_loads_the_export(name, tmp_path):
    from datasets import load_dataset

    evaluate_agent("titan", "greedy", deals=[2**63 - 1, 2**32], out="games.jsonl")
    for out in {"chat.jsonl", name}:
        export_results("games.jsonl", out, format="chat")
    dataset = load_dataset("json", data_files=name, split="train", cache_dir=tmp_path / "cache")
    assert list(dataset) == read_lines("chat.jsonl")


def test_trl_trains_on_the_export(tmp_path):
    from datasets import load_dataset
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
    from trl import SFTConfig, SFTTrainer
    from trl.data_utils import is_conversational

    evaluate_agent(Rules(ranks=4), "greedy", deals=2, split="validation", out="games.jsonl")
    export_results("games.jsonl", "chat.jsonl", format="chat", text_options={"show_rules": False})
    dataset = load_dataset("json", data_files="chat.jsonl", split="train", cache_dir=tmp_path / "cache")
    assert all(map(is_conversational, dataset))
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    settings = {"max_steps": 1, "per_device_train_batch_size": 1, "max_length": None, "save_strategy": "no"}
    trainer = SFTTrainer(
        LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)),
        SFTConfig("model", use_cpu=True, bf16=False, report_to="none", assistant_only_loss=True, **settings),
        train_dataset=dataset,
        processing_class=tokenizer,
    )
    assert dataset[0]["messages"][-1]["content"] in tokenizer.decode(trainer.train_dataset[0]["input_ids"])
    assert trainer.train().training_loss > 0


def test_the_example_evaluates_a_model_from_the_hub(monkeypatch, capsys):
    line = f"example --model {MODEL} --ranks 4 --deals 1 --split validation --max-tokens 4 --out games.jsonl"
    monkeypatch.setattr("sys.argv", line.split())
    language_model.main()
    assert f"{MODEL} on titan ranks=4: won 0 of 1 deals" in capsys.readouterr().out
    assert check_results("games.jsonl").fault_count == 0


@pytest.mark.parametrize(
    ("name", "question", "answer"),
    [
        (MODEL, "What is the capital of France?", "The capital of France is Paris."),
        ("google/flan-t5-small", "Translate to German: The house is small.", "Das Haus"),
    ],
)
def test_a_reply_leaves_out_the_prompt_and_does_not_depend_on_the_batch(name, question, answer):
    model = language_model.HubModel(name, 12, "cpu")
    [alone] = model([question], None)
    assert alone.startswith(answer)
    assert model([f"This prompt is longer, so the other is padded. {question}", question], None)[1] == alone


def save_tiny_model(folder, **decoding):
    """A random model with 16 positions, whose words include no end token."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate("abcdefgh.")}, "a"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    PreTrainedTokenizerFast(tokenizer_object=words, eos_token=".", pad_token="a").save_pretrained(folder)
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=8, n_positions=16, n_embd=8, n_layer=1, n_head=1))
    model.generation_config.update(**decoding)
    model.save_pretrained(folder)
    return folder


def test_only_the_temperature_changes_the_decoding():
    plain, tuned = save_tiny_model("plain"), save_tiny_model("tuned", repetition_penalty=9.0, num_beams=3)
    greedy, inherited, sampled = (
        language_model.HubModel(folder, 8, "cpu", temperature)(["b c", "d e"], None)
        for folder, temperature in [(plain, 0), (tuned, 0), (plain, 1)]
    )
    assert greedy == inherited != sampled


def test_a_reply_is_cut_off_at_the_end_of_the_context():
    model = language_model.HubModel(save_tiny_model("model"), 1024, "cpu")
    [reply] = model(["b " * 10], None)
    assert (type(reply), len(reply.split())) == (CutOffReply, 6)
    with pytest.raises(ValueError, match="fills the model's context of 16"):
        model(["b " * 16], None)


def test_grpo_trains_a_tiny_model_on_the_scores_of_a_puzzle_file(solitaire, monkeypatch, tmp_path):
    import torch
    from datasets import load_dataset
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    solitaire("puzzles titan --count 3 --out puzzles.jsonl")
    puzzles = load_puzzles("puzzles.jsonl")
    dataset = load_dataset("json", data_files="puzzles.jsonl", split="train", cache_dir=tmp_path / "cache")
    assert list(map(Puzzle.from_dict, dataset)) == puzzles

    # With these words, a random model gives some replies that have a legal move and some that do not.
    words = Tokenizer(models.WordLevel({"end": 0, "pass": 1, "deal,": 2}, "pass"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="end", pad_token="end", chat_template=template
    ).save_pretrained("tiny")
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=3, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
    )
    model.save_pretrained("tiny")
    replies = []
    scores = []
    score_reply = Puzzle.score_reply

    def recorded_score(puzzle, reply):
        replies.append(reply)
        scores.append(score_reply(puzzle, reply))
        return scores[-1]

    monkeypatch.setattr(Puzzle, "score_reply", recorded_score)
    monkeypatch.setattr(
        "sys.argv",
        ["grpo", "puzzles.jsonl", "--model", "tiny", "--out", "tuned", "--steps", "3", "--max-tokens", "3"],
    )
    grpo.main()
    assert (len(scores), set(scores)) == (3 * 8, {-1, 0})
    assert {len(reply.split()) for reply in replies if isinstance(reply, CutOffReply)} == {3}
    assert max(len(reply.split()) for reply in replies if not isinstance(reply, CutOffReply)) < 3
    tuned = AutoModelForCausalLM.from_pretrained("tuned")
    assert not torch.equal(tuned.lm_head.weight, model.lm_head.weight)
