"""A skill with one script, and that script's tests."""

from textwrap import dedent, indent

from burnish.agent.scripts import SandboxLimits, ScriptTests

ONE = "test_clean.py::test_one"


class Bench:
    def __init__(self, root):
        self.folder = root / "evals/tidy"
        self.skill = root / "skills/tidy"
        self.script = self.skill / "scripts/clean.py"
        self.folder.mkdir(parents=True)
        self.script.parent.mkdir(parents=True)
        self.script.write_text("def f():\n    return 'live'\n")
        (self.skill / "SKILL.md").write_text("Tidy up.\n")
        self.write_one("assert clean.f() == 5")

    def write(self, text, name="test_clean.py"):
        (self.folder / name).write_text(dedent(text))

    def write_one(self, body):
        head = "import contextlib, pytest, clean\ndef test_one(tmp_path, capsys, monkeypatch, script):\n"
        self.write(head + indent(dedent(body), "    "))

    def tests(self, **limits):
        return ScriptTests(self.folder, self.skill, self.script, SandboxLimits(**limits))

    def run(self, source, body=None, **limits):
        if body:
            self.write_one(body)
        return self.tests(**limits).run(ONE, dedent(source))
