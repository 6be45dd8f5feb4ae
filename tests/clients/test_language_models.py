"""Hugging Face's libraries load the chat export, and run the example on a real model."""

import os

import pytest
from support import read_lines

from solitaire_agents import check_results, evaluate_agent, export_results
from solitaire_agents.examples import language_model
from solitaire_env import Rules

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
        SFTConfig("model", use_cpu=True, bf16=False, report_to="none", **settings),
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
