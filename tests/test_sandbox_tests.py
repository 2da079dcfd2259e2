"""What a user's pytest files can do with a script that lives in the sandbox."""

import py_compile

import pytest

from burnish.agent.scripts import Outcome, ScriptTest
from burnish.errors import InputError, RunnerError
from tests.scripted import ONE, Bench

pytestmark = pytest.mark.usefixtures("sandbox")

PASSED = Outcome(True, "")
RIGHT = "def f(): return 5"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_plain_values_cross_unchanged(bench):
    body = """
        import datetime as d, decimal, fractions
        for value in [
            None, True, -0.0, float("nan"), float("-inf"), 2**70, 1j, "한\\ud800\\n", b"\\xff", bytearray(b"a"),
            [(1,), {2}, frozenset()], {(1, None): {}, 2: []}, d.date(2020, 1, 2), d.time(3), d.timedelta(-1, 2),
            d.datetime(2020, 1, 2, tzinfo=d.UTC), decimal.Decimal("1.10"), fractions.Fraction(1, 3), tmp_path, int,
        ]:
            assert clean.show(value) == repr(value) == repr(clean.same([value])[0])
        assert clean.same(-10**5000) == -10**5000
    """
    assert bench.run("show = repr\ndef same(x): return x[:] if isinstance(x, list) else x", body) == PASSED


def test_objects_behave_as_they_would_outside(bench):
    source = """
        import collections, contextlib, dataclasses, enum
        LIMIT = 1
        @dataclasses.dataclass(order=True, unsafe_hash=True)
        class Point:
            x: int
        Pair = collections.namedtuple("Pair", "a b")
        Colour = enum.Enum("Colour", "RED")
        Size = enum.StrEnum("Size", "BIG")
        count = collections.Counter
        queue = collections.deque
        def numbers(): yield from range(LIMIT)
        def grow(items, *, seen): items.append(1); seen["a"] = 2; print("grown"); return items
        @contextlib.contextmanager
        def opened(): yield 7
    """
    body = """
        point = clean.Point(1)
        point.x = 2
        assert point == clean.Point(2) != clean.Point(3) and point < clean.Point(3) and repr(point) == "Point(x=2)"
        assert isinstance(point, clean.Point) and not isinstance(2, clean.Point) and {point} == {clean.Point(2)}
        assert clean.Pair(1, 2) == (1, 2) and clean.Pair(1, b=2).b == 2 and isinstance(clean.Pair(1, 2), clean.Pair)
        assert clean.Colour(1) is clean.Colour.RED and clean.Size.BIG == "big" and clean.Size.BIG.name == "BIG"
        counts = clean.count("aab")
        assert counts == {"a": 2, "b": 1} and counts["z"] == 0 and counts.most_common(1) == [("a", 2)]
        counts["c"] = 1
        assert clean.count(counts)["c"] == 1
        assert len(queue := clean.queue([1, 2])) == 2 and queue[1] == 2 and 1 in queue
        monkeypatch.setattr(clean, "LIMIT", 3)
        assert list(clean.numbers()) == [0, 1, 2]
        items, seen = [], {}
        assert clean.grow(items, seen=seen) is items and (items, seen) == ([1], {"a": 2})
        assert capsys.readouterr().out == "grown\\n"
        with clean.opened() as value:
            assert value == 7
    """
    assert bench.run(source, body) == PASSED


def test_exceptions_can_be_expected(bench):
    source = """
        import json, sys
        class Bad(ValueError):
            def __init__(self, row): super().__init__(f"bad row {row}"); self.row = row
        class Worse(Bad): pass
        def f(code): exec(code)
    """
    body = """
        import json
        with pytest.raises(clean.Bad, match="^bad row 3$") as caught: clean.f("raise Worse(3)")
        assert caught.value.row == 3 and isinstance(caught.value, ValueError) and caught.type is clean.Worse
        with pytest.raises(KeyError, match="^'a'$") as caught: clean.f("{}['a']")
        assert caught.type is KeyError
        with pytest.raises(FileNotFoundError, match="'absent'") as caught: clean.f("open('absent')")
        assert caught.value.errno == 2
        with pytest.raises(json.JSONDecodeError, match="line 1"): clean.f("json.loads('')")
        with pytest.raises(SystemExit) as caught: clean.f("exit(2)")
        assert caught.value.code == 2
    """
    assert bench.run(source, body) == PASSED


def test_the_script_has_its_neighbours_the_installed_packages_threads_and_files(bench):
    (bench.script.parent / "neighbour.py").write_text("FIVE = 5")
    source = """
        import asyncio, shutil, sqlite3, neighbour, numpy
        def f(path):
            shutil.copy2(path, "out")
            sqlite3.connect("db").execute("create table t (a)")
            return asyncio.run(asyncio.to_thread(numpy.sum, [neighbour.FIVE]))
    """
    body = """
        (tmp_path / "in").write_text("text")
        assert clean.f(tmp_path / "in") == 5 and (tmp_path / "out").read_text() == "text"
    """
    assert bench.run(source, body) == PASSED


def test_the_script_sees_the_arguments_variables_input_and_folder_that_the_test_set(bench):
    source = """
        import os, sys
        def main(): return sys.argv[1:], os.getenv("UNIT"), os.path.basename(os.getcwd()), sys.stdin.read()
        def names(): return list(os.environ)
        if __name__ == "__main__": print(*main())
    """
    body = """
        import io
        (tmp_path / "sub").mkdir()
        with monkeypatch.context() as patch:
            patch.setattr("sys.argv", ["clean.py", "-n"])
            patch.setattr("sys.stdin", io.StringIO("typed"))
            patch.setenv("UNIT", "cm")
            patch.chdir(tmp_path / "sub")
            assert clean.main() == (["-n"], "cm", "sub", "typed")
            assert clean.main()[3] == ""
            assert script("-p", stdin="piped").stdout == "['-p'] cm sub piped\\n"
        assert clean.main() == ([], None, tmp_path.name, "")
        assert not [name for name in clean.names() if "PYTEST" in name]
    """
    assert bench.run(source, body) == PASSED


def test_the_script_can_read_any_temporary_file_of_the_test(bench):
    bench.write("""
        import pathlib, tempfile, clean
        def test_one(tmp_path, tmp_path_factory):
            assert not list(tmp_path.iterdir())
            for folder in (tmp_path_factory.mktemp("data"), pathlib.Path(tempfile.mkdtemp())):
                (folder / "in").write_text("5")
                assert clean.f(folder / "in") == "5"
    """)
    assert bench.run("def f(path): return path.read_text()") == PASSED


@pytest.mark.parametrize("use", ["clean.f(rows)", "clean.f([str(rows)])", "script(rows)"])
def test_a_file_beside_the_tests_is_an_error_and_not_the_scripts_failure(bench, use):
    bench.write("5", "rows.csv")
    with pytest.raises(RunnerError, match=r"rows\.csv.*Copy it into `tmp_path`"):
        bench.run(
            "def f(path): open(path)", f"import pathlib\nrows = pathlib.Path(__file__).parent / 'rows.csv'\n{use}"
        )


def test_the_script_runs_as_a_program(bench):
    source = "import sys\nif __name__ == '__main__':\n    print(sys.argv[1:], input()); sys.exit('né')"
    body = """
        done = script("-n", 2, stdin="é")
        assert (done.returncode, done.stdout, done.stderr) == (1, "['-n', '2'] é\\n", "né\\n")
    """
    assert bench.run(source, body) == PASSED
    assert bench.run(source, "assert script(stdin='a').returncode == 0").message.endswith("standard error:\nné")


@pytest.mark.parametrize(
    "line",
    [
        "from clean import f",
        "from scripts.clean import f",
        "from scripts import clean; f = clean.f",
        "import sys; sys.path.insert(0, {folder!r}); from clean import f",
    ],
)
def test_every_import_leads_to_the_candidate(bench, line):
    bench.write(f"{line.format(folder=str(bench.script.parent))}\ndef test_one(): assert f() == 5")
    assert bench.run(RIGHT) == PASSED
    assert not list(bench.folder.parents[1].rglob("*cache*"))


@pytest.mark.parametrize(
    "line",
    [
        "import runpy; runpy.run_path({path!r})",
        "import runpy; runpy.run_module('scripts.clean')",
        "import importlib.machinery as m; m.SourceFileLoader('x', {path!r}).get_code('x')",
        "import subprocess, sys; subprocess.run([sys.executable, {path!r}])",
        "exec('from clean import *')",
        "clean.f(lambda: 1)",
    ],
)
def test_a_test_that_would_not_test_the_candidate_is_refused_even_if_it_hides_the_error(bench, line):
    py_compile.compile(bench.script)
    with pytest.raises(RunnerError, match=r"test_one: A test \w+"):
        bench.run(RIGHT, f"with contextlib.suppress(Exception): {line.format(path=str(bench.script))}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def test_one(): pass", "never used scripts/clean.py"),
        ("import clean\ndef test_other(): pass", "no such test"),
        ("import clean\ndef test_one(absent): pass", "no fixture 'absent'"),
    ],
)
def test_a_fault_of_the_tests_is_not_a_score(bench, text, cause):
    bench.write(text)
    with pytest.raises(RunnerError, match=cause):
        bench.run(RIGHT)


def test_a_message_is_short_and_the_same_each_time(bench):
    message = bench.run("import os\ndef f():\n    raise ValueError(os.getcwd(), object())").message
    assert message.splitlines()[1:] == [
        "scripts/clean.py, line 3, in f: raise ValueError(os.getcwd(), object())",
        "ValueError: ('<tmp_path>', <object object>)",
    ]
    assert len(bench.run("def f(): return 'x' * 10**6").message) <= 2000


def test_tests_are_listed_with_their_marks_and_nothing_of_another_case(bench):
    bench.write("""
        import pytest, clean
        ANSWERS = {"open": 1, "secret": 2}
        @pytest.mark.parametrize("word", ["open", pytest.param("secret", marks=pytest.mark.sealed)])
        def test_word(word):
            assert clean.f() == ANSWERS.get(word)
        class TestGroup:
            @pytest.mark.val
            @pytest.mark.pinned
            def test_method(self):
                assert clean.f()
        @pytest.mark.skipif(True, reason="")
        def test_skipped(): pass
        @pytest.mark.xfail
        def test_known(): pass
    """)
    (bench.folder.parent / "conftest.py").write_text("raise SystemExit")
    (bench.folder.parent / "pytest.ini").write_text("[pytest]\naddopts = --absent")
    text = "def test_word(word):\n    assert clean.f() == ANSWERS.get(word)\n"
    assert bench.tests().collect(RIGHT) == [
        ScriptTest("test_clean.py::test_word[open]", f"# word = 'open'\n{text}", None, False),
        ScriptTest("test_clean.py::test_word[secret]", f"# word = 'secret'\n{text}", "test", False),
        ScriptTest(
            "test_clean.py::TestGroup::test_method", "def test_method(self):\n    assert clean.f()\n", "val", True
        ),
    ]
    assert bench.tests().run("test_clean.py::test_word[open]", RIGHT).message.endswith("assert 5 == 1")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "no attribute 'f'"),
        ("def f(:", "SyntaxError"),
        ("exit()", "SystemExit"),
        ("while True: pass", "time limit"),
    ],
)
def test_a_broken_script_still_has_its_tests_listed(bench, source, cause):
    bench.write("from clean import f\ndef test_one(): assert f() == 5")
    tests = bench.tests(timeout=1)
    assert [test.id for test in tests.collect(source)] == [ONE]
    assert cause in tests.run(ONE, source).message


def test_a_candidate_that_changes_which_tests_exist_fails(bench):
    bench.write("import pytest, clean\n@pytest.mark.parametrize('n', clean.f('secret'))\ndef test_one(n): pass")
    for source in ("def f(x): return [2]", "def f(x): return []", "def f(x): raise ValueError(x)", "def f(x): exit(x)"):
        outcome = bench.tests().run(f"{ONE}[1]", source)
        assert not outcome.passed
        assert "secret" not in outcome.message


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("test_clean.py", "", "there are no tests"),
        ("test_clean.py", "def test_one(:", r"test_clean.py.*SyntaxError"),
        ("test_clean.py", "import absent", r"test_clean.py.*No module named 'absent'"),
        ("conftest.py", "import absent", r"(?s)conftest.py.*No module named 'absent'"),
        ("test_clean.py", "import pytest\n@pytest.mark.seald\ndef test_one(): pass", "seald"),
        ("test_clean.py", "from pytest import mark\n@mark.val\n@mark.sealed\ndef test_one(): pass", "sealed and val"),
    ],
)
def test_tests_that_cannot_be_listed_are_explained(bench, name, text, cause):
    bench.write(text, name)
    with pytest.raises(InputError, match=cause):
        bench.tests().collect(RIGHT)


def test_the_digest_follows_everything_that_can_change_a_result_except_the_script(bench):
    tests = bench.tests()
    digests = {tests.digest}
    for path in (bench.script, bench.folder / "eval.yaml"):
        path.write_text("changed")
    assert digests == {tests.digest}
    for path in (bench.folder / "test_clean.py", bench.folder / "rows.csv", bench.script.with_name("other.py")):
        path.write_text("changed")
        digests.add(tests.digest)
    assert len(digests) == 4
