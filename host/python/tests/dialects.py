"""Replies as OpenAI and Anthropic word them, for the fakes' scripts."""

import json
from typing import NamedTuple

SSE = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}
MESSAGES = [{"role": "user", "content": "hi"}]
CHAT = "/v1/chat/completions"


def prompt(**more):
    return json.dumps({"model": "m", "messages": MESSAGES, **more}).encode()


def stream(*bodies, fault=None, gap_ms=0):
    chunks = [{"afterMs": gap_ms, "body": body} for body in bodies]
    return {"status": 200, "headers": SSE, "chunks": chunks} | ({"fault": fault} if fault else {})


class Dialect(NamedTuple):
    whole: dict
    error: dict
    opening: str
    ping: str
    content: str
    ending: str
    failure: str

    @property
    def reply(self):
        return {"status": 200, "json": self.whole}

    @property
    def good_stream(self):
        return stream(self.opening, self.content, self.ending)


def _choice(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'id': 'c', 'model': 'm', 'created': 1, 'choices': [choice]})}\n\n"


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


_OPENAI_ERROR = {"error": {"message": "overloaded", "type": "server_error", "code": 503}}
_MESSAGE = {"role": "assistant", "content": "Danube"}
OPENAI = Dialect(
    whole={
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    },
    error=_OPENAI_ERROR,
    opening=_choice({"role": "assistant", "content": ""}),
    ping=": ping\n\n",
    content=_choice({"content": "Danube"}),
    ending=_choice({}, "stop") + "data: [DONE]\n\n",
    failure=f"data: {json.dumps(_OPENAI_ERROR)}\n\n",
)

_OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
_USAGE = {"input_tokens": 1, "output_tokens": 1}
_EMPTY = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": _USAGE}
ANTHROPIC = Dialect(
    whole=_EMPTY | {"content": [{"type": "text", "text": "Danube"}], "stop_reason": "end_turn"},
    error={"type": "error", "error": _OVERLOADED},
    opening=_event("message_start", message=_EMPTY | {"content": []})
    + _event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
    ping=_event("ping"),
    content=_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "Danube"}),
    ending=_event("content_block_stop", index=0)
    + _event("message_delta", delta={"stop_reason": "end_turn"}, usage=_USAGE)
    + _event("message_stop"),
    failure=_event("error", error=_OVERLOADED),
)

GEMINI = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Danube"}]}}]}

DIALECTS = {"openai": OPENAI, "anthropic": ANTHROPIC}
