"""The language model example, against a chat completions server that the tests start on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import listed_moves, read_lines

from solitaire_agents import check_results
from solitaire_agents.examples import language_model

SILENCE = "silence"
HANG_UP = "hang up"


def completion(content):
    return 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": content}}]})


def replies_in(game):
    return len(game["moves"]) + (3 if game["outcome"] == "resigned" else 0)


class Handler(BaseHTTPRequestHandler):
    """Sends the next scripted response. If there is none, moves a card to a foundation or deals a row."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        response = self.server.script.pop(0) if self.server.script else None
        if response == SILENCE:
            self.server.finished.wait()
        elif response != HANG_UP:
            moves = listed_moves(body["messages"][0]["content"])
            move = next((move for move in moves if move.endswith((">f", "deal"))), "I give up")
            status, text = response or completion(f"Let me think.\n<answer>{move}</answer>")
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OPENAI_API_KEY", "the-test's-key")
    monkeypatch.setattr(language_model, "FIRST_RETRY_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.script = []
        server.finished = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def example(server, monkeypatch, capsys):
    """Run the example on a short pack, and return its exit status and all that it printed."""

    def run(flags):
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        line = f"example giant --ranks 3 --model mine --url {url} --split validation {flags}"
        monkeypatch.setattr("sys.argv", line.split())
        status = 0
        try:
            language_model.main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_served_model_plays_games_that_pass_the_audit(server, example):
    status, printed = example("--deals 3 --max-tokens 77 --out games.jsonl")
    assert (status, "mine on giant ranks=3" in printed) == (0, True)
    assert check_results("games.jsonl").fault_count == 0
    assert len(server.requests) == sum(map(replies_in, read_lines("games.jsonl")[1:]))
    path, authorization, body = server.requests[0]
    assert (path, authorization) == ("/v1/chat/completions", "Bearer the-test's-key")
    assert (body["model"], body["max_tokens"]) == ("mine", 77)


def test_temporary_failures_are_retried_and_a_reply_without_text_is_scored(server, example):
    server.script = [(429, "slow down"), (503, "busy"), HANG_UP, *[completion(None)] * 3]
    status, printed = example("--deals 1 --retries 3")
    assert (status, "resigned 1" in printed, len(server.requests)) == (0, True, 6)


@pytest.mark.parametrize(
    ("response", "requests", "cause"),
    [
        (SILENCE, 2, "timed out"),
        (HANG_UP, 2, "did not answer"),
        ((500, "out of memory"), 2, "answered 500: out of memory"),
        ((401, "wrong key"), 1, "answered 401: wrong key"),
        ((200, "<html>"), 1, "not a chat completion"),
        ((200, '{"choices": []}'), 1, "not a chat completion"),
    ],
)
def test_a_persistent_failure_stops_the_evaluation_and_names_its_cause(
    server, example, response, requests, cause
):
    server.script = [response] * 2
    status, printed = example(f"--deals 1 --retries 1 --timeout {0.2 if response == SILENCE else 60}")
    assert (status, cause in printed) == (1, True), printed
    assert len(server.requests) == requests or response == SILENCE


def test_resuming_after_a_failure_asks_only_about_the_unfinished_games(server, example):
    example("--deals 3 --batch-size 1 --out whole.jsonl")
    whole = server.requests.copy()
    first_game = replies_in(read_lines("whole.jsonl")[1])
    server.script = [*[None] * (first_game + 1), (402, "no credit")]
    assert example("--deals 3 --batch-size 1 --out games.jsonl")[0] == 1
    server.requests.clear()
    assert example("--deals 3 --batch-size 1 --out games.jsonl --resume")[0] == 0
    assert server.requests == whole[first_game:]
    assert read_lines("games.jsonl")[1:] == read_lines("whole.jsonl")[1:]


def test_a_url_needs_its_scheme(server, example):
    status, printed = example(f"--url 127.0.0.1:{server.server_port}/v1")
    assert (status, "must start with http" in printed) == (2, True)
