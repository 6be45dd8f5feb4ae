"""Evaluate a language model from the Hugging Face hub, or one behind an OpenAI-compatible URL.

python -m solitaire_agents.examples.language_model titan --model HuggingFaceTB/SmolLM2-135M-Instruct
python -m solitaire_agents.examples.language_model titan --model NAME --url http://localhost:8000/v1

The first command needs the llm extra. The second sends the key in OPENAI_API_KEY, if that variable is set.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.client import HTTPException
from importlib.util import find_spec
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from solitaire_agents import evaluate_agent
from solitaire_env import VARIANTS, Rules, TextInterface

FIRST_RETRY_SECONDS = 1.0


class HubModel:
    """A model that runs in this process, with greedy decoding. `name` may also be a folder."""

    def __init__(self, name: str, max_tokens: int, device: str) -> None:
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

        self.has_encoder = AutoConfig.from_pretrained(name).is_encoder_decoder
        loader = AutoModelForSeq2SeqLM if self.has_encoder else AutoModelForCausalLM
        dtype = torch.float32 if device == "cpu" else "auto"  # Most CPUs are slow in half precision.
        self.model = loader.from_pretrained(name, dtype=dtype).to(device)
        self.tokenizer = AutoTokenizer.from_pretrained(
            name, padding_side="right" if self.has_encoder else "left"
        )
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.max_tokens = max_tokens

    def __call__(self, prompts: list[str], masks: Any) -> list[str]:
        batching = {"padding": True, "return_tensors": "pt"}
        if self.tokenizer.chat_template:
            chats = [[{"role": "user", "content": prompt}] for prompt in prompts]
            inputs = self.tokenizer.apply_chat_template(
                chats, add_generation_prompt=True, return_dict=True, **batching
            )
        else:
            inputs = self.tokenizer(prompts, **batching)
        tokens = self.model.generate(
            **inputs.to(self.model.device),
            max_new_tokens=self.max_tokens,
            do_sample=False,
            pad_token_id=self.tokenizer.pad_token_id,
        )
        # The output of a decoder-only model begins with the prompt.
        start = 0 if self.has_encoder else inputs["input_ids"].shape[1]
        replies: list[str] = self.tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)
        return replies


class ServedModel:
    """A model behind the chat completions API. The prompts of a batch are sent at the same time."""

    def __init__(self, name: str, max_tokens: int, url: str, timeout: float, retries: int) -> None:
        self.settings = {"model": name, "max_tokens": max_tokens}
        base_url = url.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{base_url}/chat/completions"
        self.timeout = timeout
        self.retries = retries

    def __call__(self, prompts: list[str], masks: Any) -> list[str | None]:
        with ThreadPoolExecutor(len(prompts)) as pool:
            return list(pool.map(self.ask, prompts))

    def ask(self, prompt: str) -> str | None:
        """Send a prompt, and retry after failures that may be temporary.

        If the last attempt fails too, this raises, so that a failure is never scored as the model's reply.
        """
        for attempt in range(self.retries):
            try:
                return self.post(prompt)
            except ConnectionError:
                time.sleep(FIRST_RETRY_SECONDS * 2**attempt)
        return self.post(prompt)

    def post(self, prompt: str) -> str | None:
        """Send one request. A failure that may be temporary raises `ConnectionError`."""
        body = self.settings | {"messages": [{"role": "user", "content": prompt}]}
        request = Request(self.url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if key:
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        try:
            with urlopen(request, timeout=self.timeout) as response:
                data = response.read()
        except HTTPError as error:
            is_temporary = error.code >= 500 or error.code == HTTPStatus.TOO_MANY_REQUESTS
            message = f"the server answered {error.code}: {error.read(200).decode(errors='replace')}"
            if is_temporary:
                raise ConnectionError(message) from None
            raise RuntimeError(message) from None
        except (OSError, HTTPException) as error:
            raise ConnectionError(f"the server did not answer: {error}") from None
        try:
            reply: str | None = json.loads(data)["choices"][0]["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RuntimeError(f"the server's answer is not a chat completion: {data[:200]!r}") from None
        return reply


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variant", nargs="?", default="titan", choices=VARIANTS)
    parser.add_argument("--model", required=True, help="the model's name on the hub or server, or a folder")
    parser.add_argument("--url", help="the base URL of an OpenAI-compatible server")
    parser.add_argument("--max-tokens", type=int, default=1024, help="the limit on the tokens in a reply")
    parser.add_argument("--device", default="cpu", help="the device for a model from the hub, such as cuda")
    parser.add_argument("--timeout", type=float, default=300, help="seconds to wait for the server")
    parser.add_argument("--retries", type=int, default=5, help="how many times to retry a failed request")
    parser.add_argument("--ranks", type=int, default=13, help="fewer ranks make a shorter, easier game")
    parser.add_argument("--deals", type=int, default=100)
    parser.add_argument("--split", default="test", choices=["test", "validation"], help="tune on validation")
    parser.add_argument("--batch-size", type=int, default=8, help="the number of games to play at once")
    parser.add_argument("--out", help="a result file, for `solitaire compare`")
    parser.add_argument("--resume", action="store_true", help="play only the games that --out lacks")
    flags = parser.parse_args()
    if flags.url is not None and not flags.url.startswith(("http://", "https://")):
        parser.error("--url must start with http:// or https://")
    if not flags.url and not (find_spec("transformers") and find_spec("torch")):
        parser.error('a model from the hub needs the llm extra: pip install "solitaire-env[llm]"')
    return flags


def make_model(flags: argparse.Namespace) -> HubModel | ServedModel:
    if flags.url:
        return ServedModel(flags.model, flags.max_tokens, flags.url, flags.timeout, flags.retries)
    return HubModel(flags.model, flags.max_tokens, flags.device)


def main() -> None:
    flags = parse_flags()
    try:
        evaluation = evaluate_agent(
            Rules.of(flags.variant, ranks=flags.ranks),
            make_model(flags),
            wrap=TextInterface,
            name=flags.model,
            details={"max_tokens": flags.max_tokens},
            deals=flags.deals,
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
    print(evaluation)


if __name__ == "__main__":
    main()
