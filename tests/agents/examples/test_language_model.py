"""The language model example, against a chat completions server that the tests start on loopback."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import listed_moves, read_lines

from solitaire_agents import check_results
from solitaire_agents.examples import language_model
from solitaire_env import CutOffReply

KEY = "made-up-key"
CTRL_C = "Ctrl-C"
CTRL_C_IN_THREAD = "Ctrl-C that another thread receives"
SILENCE = "silence"
HANG_UP = "hang up"


def completion(content, reason="stop"):
    return 200, json.dumps({"choices": [{"message": {"content": content}, "finish_reason": reason}]})


def replies_in(game):
    return len(game["moves"]) + (3 if game["outcome"] == "resigned" else 0)


class Handler(BaseHTTPRequestHandler):
    """Sends the next scripted response. If there is none, moves a card to a foundation or deals a row."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append((self.path, self.headers["Authorization"], body))
            response = self.server.script.pop(0) if self.server.script else None
        if response == CTRL_C:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if response == CTRL_C_IN_THREAD:
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        if response in (SILENCE, CTRL_C, CTRL_C_IN_THREAD):
            self.server.finished.wait()
        elif response != HANG_UP:
            moves = listed_moves(body["messages"][0]["content"])
            move = next((move for move in moves if move.endswith((">f", "deal"))), "I give up")
            status, text = response or completion(f"Let me think.\n<answer>{move}</answer>")
            self.send_response(status)
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(language_model, "FIRST_RETRY_SECONDS", 0)
    earlier_threads = set(threading.enumerate())
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.script = []
        server.lock = threading.Lock()
        server.finished = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()
    # An abandoned request would be retried during later tests, with delays from the global `random`.
    for thread in set(threading.enumerate()) - earlier_threads:
        thread.join(30)
        assert not thread.is_alive()


@pytest.fixture
def example(server, monkeypatch, capsys):
    """Run the example on a short pack, and return its exit status and all that it printed."""

    def run(flags, variant="giant"):
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        line = f"example {variant} --ranks 3 --model mine --url {url} --split validation {flags}"
        monkeypatch.setattr("sys.argv", line.split())
        status = 0
        try:
            language_model.main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_served_model_plays_games_that_pass_the_audit(server, example):
    status, printed = example("--deals 3 --out games.jsonl")
    assert (status, "mine on giant ranks=3" in printed) == (0, True)
    assert check_results("games.jsonl").fault_count == 0
    assert len(server.requests) == sum(map(replies_in, read_lines("games.jsonl")[1:]))
    path, authorization, body = server.requests[0]
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (body["model"], body.keys()) == ("mine", {"model", "messages"})
    assert """'temperature': "the server's default\"""" in printed


def test_the_decoding_is_sent_as_the_server_takes_it_and_is_recorded(server, example):
    server.script = [(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")]
    url = f"http://127.0.0.1:{server.server_port}/mine/chat/completions?api-version=3"
    status, printed = example(f"--deals 1 --max-tokens 77 --temperature 0 --url {url}")
    assert (status, "{'max_tokens': 77, 'temperature': 0.0}" in printed) == (0, True)
    paths, _, (refused, *accepted) = zip(*server.requests, strict=True)
    assert set(paths) == {"/mine/chat/completions?api-version=3"}
    assert (refused["max_tokens"], refused["temperature"]) == (77, 0)
    assert all(body["max_completion_tokens"] == 77 and "max_tokens" not in body for body in accepted)


def test_only_the_text_parts_are_the_reply_and_a_cut_off_one_is_marked(server):
    parts = [{"type": "thinking", "text": "<answer>deal</answer>"}, {"type": "text", "text": "t0>f"}]
    server.script = [completion(parts), completion(None, "length")]
    model = language_model.ServedModel("mine", None, f"http://127.0.0.1:{server.server_port}", 60, 0)
    replies = [model.ask("prompt") for _ in range(2)]
    assert [(reply, type(reply)) for reply in replies] == [("t0>f", str), ("", CutOffReply)]


def test_only_the_reply_gets_the_long_timeout(server):
    model = language_model.ServedModel("mine", None, f"http://127.0.0.1:{server.server_port}", 1800, 0)
    assert (model.client.timeout.connect, model.client.timeout.read) == (10, 1800)


@pytest.mark.parametrize("interrupt", [CTRL_C, CTRL_C_IN_THREAD])
def test_ctrl_c_does_not_wait_for_the_server(server, example, interrupt):
    server.script = [interrupt]
    assert example("--deals 1 --retries 0")[0] == 130


def test_a_key_that_cannot_be_sent_is_refused_without_being_printed(example, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    status, printed = example("--deals 1")
    assert (status, "curly quote" in printed, KEY in printed) == (1, True, False)


def test_temporary_failures_are_retried_and_a_reply_without_text_is_scored(server, example):
    server.script = [(429, "slow down"), (503, "busy"), completion("", "error"), *[completion(None)] * 3]
    status, printed = example("--deals 1 --retries 3")
    assert (status, "resigned 1" in printed, len(server.requests)) == (0, True, 6)


@pytest.mark.parametrize(
    ("response", "requests", "cause"),
    [
        (SILENCE, 2, "timed out"),
        (HANG_UP, 2, "did not answer"),
        ((500, "out of memory"), 2, "answered 500: out of memory"),
        ((401, f"wrong key {KEY}"), 1, "answered 401: wrong key [hidden]"),
        (completion("<answer>deal", "error"), 2, "the server failed"),
        ((200, '{"error": {"message": "backend gone"}}'), 2, "backend gone"),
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


def test_resuming_after_a_failure_asks_for_no_reply_twice(server, example):
    example("--deals 3 --batch-size 1 --out whole.jsonl")
    whole = server.requests.copy()
    first_game = replies_in(read_lines("whole.jsonl")[1])
    server.script = [*[None] * (first_game + 1), (402, "no credit")]
    assert example("--deals 3 --batch-size 1 --out games.jsonl")[0] == 1
    server.requests.clear()
    assert example("--deals 3 --batch-size 1 --out games.jsonl --resume")[0] == 0
    assert server.requests == whole[first_game + 1 :]
    assert read_lines("games.jsonl")[1:] == read_lines("whole.jsonl")[1:]


def test_a_served_model_answers_each_puzzle_once(server, example):
    status, printed = example("--ranks 13 --split test --puzzles 2", "titan")
    assert (status, "mean score" in printed, len(server.requests)) == (0, True, 2)


def test_a_failure_loses_no_other_reply_of_its_batch(server, example):
    line = "--ranks 13 --split test --puzzles 4 --out new/answers.jsonl"
    server.script = [None, completion("deal", "length"), (402, "no credit")]
    assert example(line, "titan")[0] == 1
    failed = server.requests[2]
    server.requests.clear()
    status, printed = example(f"{line} --resume", "titan")
    assert (status, server.requests) == (0, [failed])
    assert "1 replies were cut off" in printed
    assert [path.name for path in Path("new").iterdir()] == ["answers.jsonl"]


def test_a_url_needs_its_scheme(server, example):
    status, printed = example(f"--url 127.0.0.1:{server.server_port}/v1")
    assert (status, "must start with http" in printed) == (2, True)
