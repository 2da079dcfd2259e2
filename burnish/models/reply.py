"""Reading what a model sent back."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from burnish.files.rows import unique_keys

_ENDINGS = {
    "content_filter": re.compile("content_filter|refusal|safety|sensitive|toxic|guardrail", re.IGNORECASE),
    "error": re.compile("error|abort|cancel|timeout|insufficient|malformed|failed", re.IGNORECASE),
    "length": re.compile("length|max_(output_)?tokens|context_window|^other$", re.IGNORECASE),
}
"""Servers have many words for each. Any other, such as `eos` or `end_turn`, is a clean ending."""
_OBJECT = re.compile(r'\{(?=\s*")')
_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys, strict=False)
_THINKING = re.compile(r"\A\s*<(think|thinking)>(?:.*?(</\1>)\s*|.*)", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    text: str
    """Without any leading thinking block."""
    cut_off: bool
    filtered: bool = False

    @classmethod
    def of(cls, response: Any) -> Reply:
        from dspy.clients.call_result import response_text

        return cls._read(response_text(response) or "", response.finish_reason)

    @classmethod
    def each_of(cls, response: Any) -> list[Reply]:
        """One for each sample that came."""
        others = ((response.provider_data or {}).get("choices") or [])[1:]
        texts = ((choice.get("message") or {}).get("content") for choice in others)
        endings = (_meaning(_ending_of_choice(choice)) or "stop" for choice in others)
        return [cls.of(response), *(cls._read(str(text or ""), end) for text, end in zip(texts, endings, strict=True))]

    @classmethod
    def _read(cls, text: str, ending: str) -> Reply:
        thinking = _THINKING.match(text)
        cut_off = (thinking is not None and thinking[2] is None) or ending not in ("stop", "tool_call")
        return cls(text[thinking.end() :] if thinking else text, cut_off, ending == "content_filter")

    def json(self, besides: str = "") -> dict[str, Any]:
        """The reply's last JSON object, which may stand in a code fence or among prose. Nothing is repaired.

        An object that the text `besides` holds too is a quotation of it, and not the model's own answer.
        """
        if self.cut_off:
            raise ValueError("it was cut off")
        own, at = None, 0
        while opening := _OBJECT.search(self.text, at):
            try:
                found, at = _DECODER.raw_decode(self.text, opening.start())
            except ValueError, RecursionError:
                own, at = None, opening.end()  # what came before a broken object may only echo the form
                continue
            if "{" not in besides or _bare(self.text[opening.start() : at]) not in _bare(besides):
                own = found
        if own is None:
            raise ValueError("it holds no JSON object of its own")
        return dict(own)


def object_schema(properties: dict[str, Any]) -> dict[str, Any]:
    """The JSON schema of a reply, or a part of one, that has all of these."""
    return {"type": "object", "properties": properties, "required": list(properties)}


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def _is_choice(choice: object) -> bool:
    return isinstance(choice, dict) and isinstance(choice.get("message") or {}, dict)


def as_sent(response: Any) -> Any:
    """DSPy reads a body with no choices as an empty reply, and an unknown ending or any tool call as a clean end."""
    import dspy
    from dspy.lm15 import RefusalPart

    body = response.provider_data
    choices = (body or {}).get("choices", [{}])
    if body == {} or not (choices and isinstance(choices, list) and all(map(_is_choice, choices))):
        raise dspy.LMProviderError("the server's answer holds no reply")
    refused = any(isinstance(part, RefusalPart) for part in response.message.parts)
    ending = "refusal" if refused else _ending_of_choice(choices[0]) or _ending_of(body or {}) or response.finish_reason
    if (meaning := _meaning(ending)) == "error" or choices[0].get("error"):
        raise dspy.LMProviderError(f"the server broke off its reply ({choices[0].get('error') or ending})")
    return replace(response, finish_reason=meaning) if meaning else response


def _meaning(ending: str) -> str | None:
    return next((meaning for meaning, words in _ENDINGS.items() if words.search(ending)), None)


def _ending_of_choice(choice: dict[str, Any]) -> str:
    """In the chat protocol. LiteLLM turns `error`, and any word that it does not know, into `stop`."""
    match choice:
        case {"error": error} if error:
            return "error"
        case {"finish_reason": "stop", "provider_specific_fields": {"native_finish_reason": str(ending)}}:
            return ending
    return str(choice.get("finish_reason") or "")


def _ending_of(body: dict[str, Any]) -> str:
    """In the protocols of Anthropic, Gemini and OpenAI's Responses."""
    match body:
        case (
            {"stop_reason": str(ending)}
            | {"candidates": [{"finishReason": str(ending)}, *_]}
            | {"incomplete_details": {"reason": str(ending)}}
            | {"status": str(ending), "output": _}
        ):
            return ending
    return ""
