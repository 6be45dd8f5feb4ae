"""Removing a model's reasoning from its reply, so that a draft in it is never played."""

import re

_XML_NAME = r"(?:seed:|mm:)?(?:think|thinking|thoughts?|reason|reasoning|analysis|reflection|scratchpad)"
# The other tags with which the usual model families open their reasoning, and those that close it.
_CLOSING_TAGS = {
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|inner_prefix|>": "<|inner_suffix|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_TAG = re.compile(
    "|".join(
        [
            rf"<\s*+(?P<opened>{_XML_NAME})(?: [^<>]{{0,80}}+)?\s*+>",
            rf"<\s*+/\s*+(?P<closed>{_XML_NAME})\s*+>",
            *map(re.escape, _CLOSING_TAGS.keys()),
            *map(re.escape, _CLOSING_TAGS.values()),
        ]
    )
)


def without_reasoning(text: str) -> str:
    """Remove the blocks of reasoning from a reply in lower case.

    Only its own closing tag ends a block, whatever other tags are inside it. A block that is not closed was
    cut off, and runs to the end. A block that is not opened starts at the beginning, because some chat
    templates put the opening tag in the prompt.
    """
    kept = []
    start = 0
    awaited = None  # Inside a block, this names the tag that closes it.
    for tag in _TAG.finditer(text):
        if awaited is not None:
            if awaited == (tag["closed"] or tag[0]):
                awaited = None
                start = tag.end()
        elif tag["opened"] or tag[0] in _CLOSING_TAGS:
            awaited = tag["opened"] or _CLOSING_TAGS[tag[0]]
            kept.append(text[start : tag.start()])
        else:
            kept.clear()
            start = tag.end()
    if awaited is None:
        kept.append(text[start:])
    return "\n".join(kept)
