"""Tools, calls and answers in the forms of OpenAI's and Anthropic's APIs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from . import errors, wire

# "openai" is Chat Completions, which many other providers also serve.
Api = Literal["openai", "openai-responses", "anthropic"]


@dataclass
class ToolCall:
    api: Api
    id: str
    name: str
    arguments: str


def describe(tool: wire.ModelTool, api: Api) -> dict[str, Any]:
    named = {"name": tool.name, "description": tool.description}
    if api == "anthropic":
        return {**named, "input_schema": tool.input_schema}
    if api == "openai":
        return {"type": "function", "function": {**named, "parameters": tool.input_schema}}
    if api == "openai-responses":  # its strict mode allows no optional argument
        return {"type": "function", **named, "parameters": tool.input_schema, "strict": False}
    raise errors.InvalidError(f'api is {api!r}; use "openai", "openai-responses" or "anthropic"')


def _field(value: object, name: str) -> Any:
    """The providers' libraries give objects, and their HTTP APIs give dicts."""
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def parse(call: object) -> ToolCall:
    if _field(call, "type") == "tool_use":
        return ToolCall("anthropic", _field(call, "id"), _field(call, "name"), json.dumps(_field(call, "input")))
    if _field(call, "type") == "function_call":
        return ToolCall("openai-responses", _field(call, "call_id"), _field(call, "name"), _field(call, "arguments"))
    if function := _field(call, "function"):
        return ToolCall("openai", _field(call, "id"), _field(function, "name"), _field(function, "arguments"))
    raise errors.InvalidError("this is no call of a tool; give a tool_use block, a function_call item, or one of a message's tool_calls")


def reply(call: ToolCall, answer: wire.ModelAnswer) -> dict[str, Any]:
    if call.api == "anthropic":
        images = [{"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}} for image in answer.images]
        return {"type": "tool_result", "tool_use_id": call.id, "content": [{"type": "text", "text": answer.text}, *images], "is_error": answer.is_error}
    if call.api == "openai-responses":
        images = [{"type": "input_image", "image_url": f"data:{image.media_type};base64,{image.data}"} for image in answer.images]
        return {"type": "function_call_output", "call_id": call.id, "output": [{"type": "input_text", "text": answer.text}, *images] if images else answer.text}
    note = "\n[the images cannot be shown, since this API takes only text from a tool]" if answer.images else ""
    return {"role": "tool", "tool_call_id": call.id, "content": answer.text + note}
