import pytest

from solitaire_agents import make_puzzles


@pytest.fixture(scope="session")
def puzzles():
    return make_puzzles("titan", 12, split="test")


@pytest.fixture
def reply_of():
    def reply(moves):
        return f"<think><answer>deal</answer>? No.</think><answer>{', '.join(map(str, moves))}</answer>"

    return reply
