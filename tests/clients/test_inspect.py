"""The snippet of docs/puzzles.md scores a model in Inspect."""

import pytest
from support import ROOT, snippets

[SNIPPET] = snippets((ROOT / "docs" / "puzzles.md").read_text().partition("\n## Inspect\n")[2])


@pytest.fixture
def names(monkeypatch, tmp_path):
    """The global variables after the snippet has run."""
    import tiktoken

    monkeypatch.setenv("INSPECT_DISPLAY", "none")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delattr(tiktoken, "get_encoding")  # Counting tokens with it would download a vocabulary.
    names = {"__name__": "snippet"}
    exec(compile(SNIPPET, "puzzles.md", "exec"), names)
    return names


def test_the_mock_model_deals_at_once_and_scores_zero(names):
    log = names["log"]
    assert (log.status, log.eval.model, log.eval.dataset.name) == ("success", "mockllm/model", "test-v2")
    assert log.results.completed_samples == len(names["puzzles"])
    assert log.results.scores[0].metrics["mean"].value == 0


def test_each_reply_gets_its_own_puzzles_score_unless_it_was_cut_off(names):
    from inspect_ai import eval
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    puzzles = names["puzzles"]

    def reference(messages, *_):
        [puzzle] = [puzzle for puzzle in puzzles if puzzle.prompt == messages[-1].text]
        reply = f"<answer>{', '.join(puzzle.reference)}</answer>"
        output = ModelOutput.from_content("mockllm", reply, "max_tokens" if puzzle == puzzles[1] else "stop")
        output.usage = ModelUsage()
        return output

    [log] = eval(names["task"], get_model("mockllm/model", custom_outputs=reference), limit=3)
    assert [sample.scores["puzzle_score"].value for sample in log.samples] == [1, -1, 1]
