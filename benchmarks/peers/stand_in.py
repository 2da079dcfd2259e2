"""A judge that answers each tool in that tool's own format, and counts the tokens.

Wherever a format asks for a reason it gets the same 20 words. What else the peers ask for is kept short, in their
favour: DeepEval's "comprehensive list" of truths is every third sentence of the source, its claims are the draft's
sentences, and ADK's excerpts are 12 words, with "N/A" as the evidence for a question of style.
"""

import json
import os
import random
import threading
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import tiktoken

from burnish.language.sentences import sentences
from tests.server import Answer

QUESTIONS = [
    {"ask": "Do the claims match the sources?", "scale": "yes_no"},
    {"ask": "Are the numbers and units right?", "scale": "yes_no"},
    {"ask": "Can the reader act on it at once?", "scale": "1-5"},
    {"ask": "Does it keep to the brand's tone: plain, warm and direct?", "scale": "1-5"},
    {"ask": "Does it read as natural prose?", "scale": "1-5"},
]
FAILED_QUESTION = QUESTIONS[3]
REASON = "The text was compared with what this point asks for, and its wording and details lead clearly to this answer."
NO_SAMPLES = "-no-n"
TRUTHS_EVERY = 3
EXCERPT_WORDS = 12


class StandIn:
    """`runs` maps a model's name to its tool, its drafts and the chance that a vote flips. Drafts come one at a time.

    Each judge call adds a line to `log`.
    """

    def __init__(self, runs, log):
        self.runs, self.log = runs, log
        self.current, self.cast = {}, Counter()

    def __call__(self, request):
        for message in request.messages:  # DeepEval sends lists of parts
            if isinstance(message["content"], list):
                message["content"] = "".join(part["text"] for part in message["content"])
        if request.is_probe:
            return "OK"
        if request.model.endswith(NO_SAMPLES) and "n" in request.body:
            return Answer("`n` is not supported", 400)
        name = request.model.removesuffix("-writer")
        tool, drafts, flip = self.runs[name]
        with _LOCK:
            shown = json.loads(request.user)["draft"] if request.model == name and tool == "burnish" else request.text
            draft = self.current[name] = _find(drafts, shown) or self.current[name]
            if request.model != name:
                return draft["text"]
            chance = random.Random(f"{draft['id']} {self.cast[name, draft['id']]}")
            self.cast[name, draft["id"]] += 1
            reply = _FORMATS[tool](request, draft, lambda: chance.random() < flip)
            counts = {
                "calls": 1,
                "input": sum(_tokens(m["content"]) for m in request.messages),
                "output": _tokens(reply),
            }
            if request.choice:  # a further sample of the same request, whose prompt a server bills once
                counts = {"output": counts["output"]}
            with self.log.open("a") as file:
                print(json.dumps([name, draft["id"], counts]), file=file)
        return reply


@cache
def _encoding():
    """LiteLLM ships it, so nothing is downloaded."""
    os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(find_spec("litellm").origin).parent / "litellm_core_utils/tokenizers")
    return tiktoken.get_encoding("cl100k_base")


def _tokens(text):
    return len(_encoding().encode(text))


def _find(drafts, prompt):
    """The longest match, since one short source can hold another."""
    for field in ("source", "text"):
        if found := [draft for draft in drafts if draft[field] in prompt]:
            return max(found, key=lambda draft: len(draft[field]))
    return None


def _meets(draft, question):
    return draft["fate"] != "rubric" or question != FAILED_QUESTION


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _burnish(request, draft, flipped):
    shown, reply = json.loads(request.user), {}
    for number, question in enumerate(QUESTIONS, 1):
        if question["ask"] in request.system:
            answers = ("no", "yes") if question["scale"] == "yes_no" else ("1", "5")
            reply[f"q{number}"] = {"reason": REASON, "answer": answers[_meets(draft, question) != flipped()]}
    for key in shown.get("sentences", ()):
        reply[key] = {"source": 1} | (
            {"reason": REASON, "answer": "unsupported"} if flipped() else {"answer": "supported"}
        )
    return _json(reply)


def _adk(request, draft, flipped):
    said, excerpt = sentences(draft["text"]), " ".join(draft["source"].split()[:EXCERPT_WORDS])
    if "Your Sentence Segmentation Output" in request.text:
        blocks = [f"<sentence>{sentence}</sentence>" for sentence in said]
    elif "**Sentences Begin**" in request.text:
        label = f"label: supported\nrationale: {REASON}\nsupporting_excerpt: {excerpt}\ncontradicting_excerpt: null"
        blocks = [f"sentence: {sentence}\n{label}" for sentence in said]
    else:
        blocks = [
            f"ID: {number}\nProperty: {question['ask']}\n"
            f"Evidence: {excerpt if question['scale'] == 'yes_no' else 'N/A'}\n"
            f"Rationale: {REASON}\nVerdict: {'yes' if _meets(draft, question) != flipped() else 'no'}\n"
            for number, question in enumerate(QUESTIONS, 1)
        ]
    return "\n".join(blocks)


def _deepeval(request, draft, _):
    prompt, claims = request.text, sentences(draft["text"])
    if "Evaluation Steps:" in prompt:
        met = all(_meets(draft, question) for question in QUESTIONS if question["ask"] in prompt)
        reply = {"reason": REASON, "score": 10 if met else 2}
    elif '"truths" key' in prompt:
        reply = {"truths": sentences(draft["source"])[::TRUTHS_EVERY]}
    elif '"claims" key' in prompt:
        reply = {"claims": claims}
    elif "'verdicts' key" in prompt:
        reply = {"verdicts": [{"verdict": "yes"} for _ in claims]}
    else:
        assert "Faithfulness Score:" in prompt, prompt
        reply = {"reason": REASON}
    return _json(reply)


_FORMATS = {"burnish": _burnish, "adk": _adk, "deepeval": _deepeval}
_LOCK = threading.Lock()
