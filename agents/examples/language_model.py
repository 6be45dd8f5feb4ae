"""Evaluate a language model from the Hugging Face hub, or one behind an OpenAI-compatible URL.

python -m solitaire_agents.examples.language_model titan --model HuggingFaceTB/SmolLM2-135M-Instruct
python -m solitaire_agents.examples.language_model titan --model NAME --url http://localhost:8000/v1

Both need the llm extra. The second sends the key in OPENAI_API_KEY, if that variable is set.
"""

import argparse
import hashlib
import json
import os
import re
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from solitaire_agents import evaluate_agent, evaluate_puzzles
from solitaire_env import VARIANTS, CutOffReply, Rules, TextInterface

HUB_MAX_TOKENS = 1024
CONNECT_SECONDS = 10.0
FIRST_RETRY_SECONDS = 1.0
# The values of `finish_reason` for a reply that the server did not let the model finish.
CUT_OFF = ("length", "model_length", "max_tokens")
FAILED = ("error", "abort", "content_filter", "insufficient_system_resource")


class HubModel:
    """A model that runs in this process. `name` may also be a folder. A temperature of 0 is greedy."""

    def __init__(self, name: str, max_tokens: int, device: str, temperature: float = 0) -> None:
        import torch
        import transformers as hf

        self.has_encoder = hf.AutoConfig.from_pretrained(name).is_encoder_decoder
        loader = hf.AutoModelForSeq2SeqLM if self.has_encoder else hf.AutoModelForCausalLM
        dtype = torch.float32 if device == "cpu" else "auto"  # Most CPUs are slow in half precision.
        self.model = loader.from_pretrained(name, dtype=dtype).to(device)
        side = "right" if self.has_encoder else "left"
        self.tokenizer = hf.AutoTokenizer.from_pretrained(name, padding_side=side)
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        # Keep only the checkpoint's token ids, because its penalties and beams would change the play.
        stored = self.model.generation_config
        ends = stored.eos_token_id if isinstance(stored.eos_token_id, list) else [stored.eos_token_id]
        self.ends = sorted({*ends, self.tokenizer.eos_token_id} - {None})
        sampling = {"do_sample": True, "temperature": temperature, "top_k": 0} if temperature > 0 else {}
        self.model.generation_config = hf.GenerationConfig(
            bos_token_id=stored.bos_token_id,
            decoder_start_token_id=stored.decoder_start_token_id,
            eos_token_id=self.ends,
            pad_token_id=self.tokenizer.pad_token_id,
            **sampling,
        )
        self.max_tokens = max_tokens
        self.decoding = {"max_tokens": max_tokens, "temperature": temperature}

    def __call__(self, prompts: list[str], masks: Any) -> list[str]:
        batching = {"padding": True, "return_tensors": "pt"}
        if self.tokenizer.chat_template:
            chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
            inputs = self.tokenizer.apply_chat_template(
                chats, add_generation_prompt=True, return_dict=True, **batching
            )
        else:
            inputs = self.tokenizer(prompts, **batching)
        length = inputs["input_ids"].shape[1]
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", sys.maxsize)
        if length >= context:
            raise ValueError(f"a prompt of {length} tokens fills the model's context of {context}")
        start = 1 if self.has_encoder else length  # The output begins with a start token, or with the prompt.
        limit = min(self.max_tokens, context - start)
        tokens = self.model.generate(**inputs.to(self.model.device), max_new_tokens=limit)
        return [self.decode(row) for row in tokens[:, start:].tolist()]

    def decode(self, tokens: list[int]) -> str:
        """Special tokens are kept, because some models mark their reasoning with them."""
        end = next((index for index, token in enumerate(tokens) if token in self.ends), None)
        text: str = self.tokenizer.decode(tokens[:end])
        return CutOffReply(text) if end is None else text


class ReplyLog:
    """Stores each reply as it arrives, so that no reply is paid for twice.

    An evaluation stores only finished games, and gets a batch's replies only when all of them have arrived.
    """

    def __init__(self, path: Path, resume: bool) -> None:
        self.path = path
        self.lock = threading.Lock()
        self.unused: dict[str, list[str]] = defaultdict(list)
        lines = path.read_text().splitlines() if resume and path.exists() else []
        for line in lines:
            with suppress(ValueError):  # A line may have been written only in part.
                key, text, is_cut_off = json.loads(line)
                self.unused[key].append(CutOffReply(text) if is_cut_off else text)

    def take(self, key: str) -> str | None:
        """Return a reply that an earlier run got to this request, if there is one left."""
        with self.lock:
            replies = self.unused.get(key)
            return replies.pop(0) if replies else None

    def add(self, key: str, reply: str) -> None:
        with self.lock, self.path.open("a") as file:
            file.write("\n" + json.dumps([key, reply, isinstance(reply, CutOffReply)]))


class ServedModel:
    """A model behind the chat completions API. The prompts of a batch are sent at the same time.

    A token limit or a temperature of None is not sent, because some models accept only their default.
    """

    def __init__(
        self,
        name: str,
        max_tokens: int | None,
        url: str,
        timeout: float,
        retries: int,
        temperature: float | None = None,
        log: ReplyLog | None = None,
    ) -> None:
        import openai

        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not re.fullmatch("[!-~]*", key):
            raise ValueError(
                "OPENAI_API_KEY has a space or a character that is not ASCII, such as a curly quote"
            )
        address = urlsplit(url)
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self.client = openai.OpenAI(
            base_url=address._replace(path=path, query="").geturl(),
            default_query=query,
            api_key=key or "none",
            timeout=openai.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            max_retries=retries,
        )
        self.secrets = [key, address.password, *(value for value in query.values() if len(value) > 10)]
        decoding = {"max_tokens": max_tokens, "temperature": temperature}
        self.settings = {"model": name} | {key: value for key, value in decoding.items() if value is not None}
        self.decoding = {key: self.settings.get(key, "the server's default") for key in decoding}
        self.log = log

    def __call__(self, prompts: list[str], masks: Any) -> list[str]:
        with ThreadPool(len(prompts)) as pool:  # Unlike an executor, it does not wait on Ctrl-C.
            replies = pool.map_async(self.recall_or_ask, prompts)
            while not replies.ready():
                replies.wait(0.1)  # Without a timeout, a signal that another thread gets would not end this.
            return replies.get()

    def recall_or_ask(self, prompt: str) -> str:
        if self.log is None:
            return self.ask(prompt)
        request = json.dumps([self.settings["model"], self.decoding, prompt])
        key = hashlib.sha256(request.encode()).hexdigest()
        reply = self.log.take(key)
        if reply is None:
            reply = self.ask(prompt)
            self.log.add(key, reply)
        return reply

    def ask(self, prompt: str) -> str:
        """Return the model's reply. A failure that persists raises, so that it is never scored as a reply."""
        # The client retries HTTP errors. This loop is for gateways that report a failure with status 200.
        for attempt in range(self.client.max_retries + 1):
            if attempt > 0:
                time.sleep(FIRST_RETRY_SECONDS * 2 ** (attempt - 1))
            body = self.post(prompt)
            try:
                answer = json.loads(body)
                choice = answer if answer.get("error") else answer["choices"][0]
                reason = str(choice.get("finish_reason")).lower()
                if not choice.get("error") and reason not in FAILED:
                    text = text_of(choice["message"].get("content") or choice["message"].get("refusal") or "")
                    return CutOffReply(text) if reason in CUT_OFF else text
            except (ValueError, LookupError, TypeError, AttributeError):
                raise self.failure(f"the server's answer is not a chat completion: {body}") from None
        raise self.failure(f"the server failed: {json.dumps(choice)}")

    def post(self, prompt: str) -> str:
        import openai

        settings: dict[str, Any] = self.settings
        try:
            completions = self.client.chat.completions.with_raw_response
            return completions.create(messages=[{"role": "user", "content": prompt}], **settings).text
        except openai.APIConnectionError as error:
            raise self.failure(f"the server did not answer: {error.__cause__ or error}") from None
        except openai.APIStatusError as error:
            said = error.response.text
            refuses_name = re.search("max_completion_tokens|(?i:unsupported|not supported).*max_tokens", said)
            if "max_tokens" not in settings or not refuses_name:
                raise self.failure(f"the server answered {error.status_code}: {said}") from None
        # Some servers refuse the limit's older name. It is tried first, since others ignore the newer one.
        self.settings = {key.replace("max_", "max_completion_"): value for key, value in settings.items()}
        return self.post(prompt)

    def failure(self, message: str) -> RuntimeError:
        """The error for a failure. Servers may quote a key, and errors go into logs, so keys are removed."""
        for secret in filter(None, self.secrets):
            message = message.replace(secret, "[hidden]")
        return RuntimeError(message[:400])


def text_of(content: Any) -> str:
    """The text of a message's content, which may be a list of parts with the reasoning among them."""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] in ("text", "output_text"))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--model", required=True, help="the model's name on the hub or server, or a folder")
    parser.add_argument("--url", help="the base URL of an OpenAI-compatible server")
    parser.add_argument(
        "--max-tokens", type=int, help=f"of a reply; {HUB_MAX_TOKENS}, or no limit with --url"
    )
    parser.add_argument("--temperature", type=float, help="0 (greedy), or the server's default with --url")
    parser.add_argument("--device", default="cpu", help="the device for a model from the hub, such as cuda")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds to wait for the server")
    parser.add_argument("--retries", type=int, default=5, help="how many times to retry a failed request")
    parser.add_argument("--ranks", type=int, default=13, help="fewer ranks make a shorter, easier game")
    parser.add_argument("--deals", type=int, default=100)
    parser.add_argument("--puzzles", type=int, help="score this many puzzles in place of whole games")
    parser.add_argument(
        "--split", default="test", choices=["test", "validation", "test-v1"], help="tune on validation"
    )
    parser.add_argument("--batch-size", type=int, default=8, help="the number of games to play at once")
    parser.add_argument("--out", help="a file to store the games or the answers in")
    parser.add_argument("--resume", action="store_true", help="play only what --out lacks")
    flags = parser.parse_args()
    if flags.url is not None and not flags.url.startswith(("http://", "https://")):
        parser.error("--url must start with http:// or https://")
    for name, least in [("retries", 0), ("temperature", 0), ("max_tokens", 1)]:
        value = getattr(flags, name)
        if value is not None and value < least:
            parser.error(f"--{name.replace('_', '-')} must be at least {least}")
    if not all(map(find_spec, ["openai"] if flags.url else ["transformers", "torch"])):
        parser.error('this example needs the llm extra: pip install "solitaire-env[llm]"')
    return flags


def make_model(flags: argparse.Namespace, log: ReplyLog | None) -> HubModel | ServedModel:
    if flags.url:
        return ServedModel(
            flags.model, flags.max_tokens, flags.url, flags.timeout, flags.retries, flags.temperature, log
        )
    return HubModel(flags.model, flags.max_tokens or HUB_MAX_TOKENS, flags.device, flags.temperature or 0)


def main() -> None:
    flags = parse_flags()
    evaluate = partial(evaluate_agent, deals=flags.deals)
    if flags.puzzles is not None:
        evaluate = partial(evaluate_puzzles, count=flags.puzzles)
    try:
        log = ReplyLog(Path(f"{flags.out}.replies"), flags.resume) if flags.out else None
        model = make_model(flags, log)
        evaluation = evaluate(
            Rules.of(flags.variant, ranks=flags.ranks),
            model,
            wrap=TextInterface,
            name=flags.model,
            details=model.decoding,
            split=flags.split,
            batch_size=flags.batch_size,
            out=flags.out,
            resume=flags.resume,
            check_agent=False,  # The name identifies the model, so resuming need not repeat any request.
            progress=True,
        )
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
    print(evaluation)
    if log is not None:
        log.path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
