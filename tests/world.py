"""A small workspace, and a stand-in writer that obeys the rules it is given."""

import json
import re

import yaml

SKILL = "blurb"
HEAD = "---\nname: blurb\ndescription: Describes a venue.\n---\n"
BODY = "Describe the venue.\n"
GOOD_BODY = 'Describe the venue.\nNever write "charming". Use at most 12 words. Include all facts.\n'
INPUT = "name[The Mill], food[Thai]"
CHECKS = [
    {"kind": "covers", "field": "facts", "weight": 2},
    {"kind": "banned_phrases", "phrases": ["charming"]},
    {"kind": "length", "max_words": 12},
]
PREPARE = "import re\n\ndef facts(case):\n    return {'facts': re.findall(r'\\[(.*?)\\]', case.text)}\n"
RUBRIC = {"kind": "rubric", "questions": ["Is it plain?"]}
FOODS = ["Thai", "Greek", "French", "Indian", "Korean"]


def venue(number):
    return f"name[Venue{number}], food[{FOODS[number % len(FOODS)]}]"


def make_cases(train=20, val=12, test=20):
    splits = ["train"] * train + ["val"] * val + ["test"] * test
    return [{"id": f"{split}-{n}", "input": venue(n), "split": split} for n, split in enumerate(splits)]


def write(request):
    """Sloppy, unless the skill or a retry says otherwise."""
    asked = re.findall(r"name\[(.*?)\], food\[(.*?)\]", request.text)
    name, food = asked[-1] if asked else ("It", "food")
    words = [name, "is a place"]
    if "Never write" not in request.text:
        words.append("that is charming")
    if "Include all" in request.text:
        words.append(f"with {food} food")
    if "Use at most" not in request.text:
        words.append("and on " * 10)
    return " ".join(words).strip() + "."


def edits(*changes):
    listed = [{"action": "add", "text": change} if isinstance(change, str) else change for change in changes]
    return json.dumps({"diagnosis": "The skill lacks a rule.", "edits": listed})


def vote(answer, reason="It reads that way."):
    return json.dumps({"q1": {"reason": reason, "answer": answer}})


class Models:
    """One function for each role. A test replaces those it cares about."""

    def __init__(self):
        self.writer = write
        self.judge = self.auditor = lambda request: vote("yes")
        self.reflector = lambda request: edits("Be kind.")

    def __call__(self, request):
        return "OK" if request.is_probe else getattr(self, request.model)(request)


def build(root, url, *, body=BODY, cases=None, config=None, model=None, files=None, **settings):
    """`model` holds settings for every role, `config` is added to burnish.yaml, and the rest to eval.yaml.

    `files` go in the eval folder.
    """
    roles = ("writer", "judge", "reflector")
    models = {role: {"model": f"openai/{role}", "api_base": url, **(model or {})} for role in roles}
    settings = {"threshold": 0.9, "prepare": "prepare.py:facts", "checks": CHECKS, **settings}
    files = {
        **{f"evals/{SKILL}/{name}": text for name, text in (files or {}).items()},
        "burnish.yaml": yaml.safe_dump({"models": models, "tracking": {"enabled": False}, **(config or {})}),
        f"skills/{SKILL}/SKILL.md": HEAD + body,
        f"evals/{SKILL}/eval.yaml": yaml.safe_dump(settings),
        f"evals/{SKILL}/prepare.py": PREPARE,
        f"evals/{SKILL}/cases.jsonl": as_lines(make_cases() if cases is None else cases),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def skill_file(workspace):
    return workspace.root / "skills" / SKILL / "SKILL.md"


def eval_file(workspace, name="eval.yaml"):
    return workspace.root / "evals" / SKILL / name


def change(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def stored_bytes(workspace):
    return b"".join(path.read_bytes() for path in (workspace.root / ".burnish").rglob("*") if path.is_file())
