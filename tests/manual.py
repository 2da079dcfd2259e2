"""Reads the manual's pages, and follows their shell blocks against a stand-in model."""

import json
import os
import re
import secrets
import shlex
import subprocess
from itertools import groupby
from pathlib import Path

import burnish

ROOT = Path(__file__).parents[1]
PAGES = [path.relative_to(ROOT).as_posix() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]
GATEWAY = "http://127.0.0.1:8484"
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return _BLOCK.sub("", read(page))


def blocks(page, language):
    return [text for kind, text in _BLOCK.findall(read(page)) if kind == language]


def examples(language):
    return {f"{page}:{n}": text for page in PAGES for n, text in enumerate(blocks(page, language), 1)}


def commands(block):
    """The words of each command, without comments."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
    return [list(words) for line in lines for joins, words in groupby(line, "&&".__eq__) if not joins]


def write_listing(request):
    """Sloppy, until the skill is more than its first sentence."""
    asked = re.findall(r"name\[.*", request.text)
    if not asked or len(request.system.strip()) < 50:
        return "A charming place."
    return ", ".join(re.findall(r"\[(.*?)\]", asked[-1])) + "."


class Reader:
    """Types what a page says. A command that it does not know fails the test."""

    def __init__(self, cli, serve, monkeypatch):
        self._cli, self._serve, self._patch = cli, serve, monkeypatch
        self._address = None
        self.names = {}
        """What stands for `ID` and `RUN`."""
        self.answers = []

    def follow(self, *texts):
        for text in texts:
            for words in commands(re.sub(r"\$\(openssl rand -hex 16\)", lambda _: secrets.token_hex(16), text)):
                self._type([self.names.get(word, word) for word in words])

    def _type(self, words):
        match words:
            case ["python3", "-m", "pip", *_] | [".tools/bin/uv", "run", "pytest"]:
                pass  # how this test came to be running
            case [".tools/bin/uv", "run", *rest]:
                self._type(rest)
            case ["cd", folder]:
                self._patch.chdir(folder)
            case ["export", *pairs]:
                for pair in pairs:
                    self._patch.setenv(*pair.split("="))
            case ["echo", line, ">>", name]:
                Path(name).write_text(f"{Path(name).read_text()}{line}\n")
            case ["curl", *rest]:
                rest = [os.path.expandvars(word).replace(GATEWAY, self._address) for word in rest]
                done = subprocess.run(["curl", "-q", "--noproxy", "*", *rest], capture_output=True, check=True)
                self.answers.append(answer := json.loads(done.stdout))
                self.names["ID"] = answer["error"]["trace_id"]
            case ["burnish", "serve"] | ["burnish", "serve", "&"]:
                self._address = self._serve(burnish.Workspace("."))  # on a free port
            case ["burnish", "watch"]:
                self._burnish("watch", "--once")
            case ["burnish", *rest, ">", name]:
                Path(name).write_text((done := self._burnish(*rest)).out)
                self.answers.append(done.json)
                self.names["RUN"] = done.json["run"]
            case ["burnish", *rest]:
                self._burnish(*rest)
            case _:
                raise AssertionError(f"The tests cannot run {words}.")

    def _burnish(self, *words):
        done = self._cli(*words)
        assert done.status in ((0, 3) if words[0] == "run" else (0,)), f"{shlex.join(words)}\n{done.out}\n{done.err}"
        return done
