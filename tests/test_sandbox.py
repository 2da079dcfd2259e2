"""What a candidate cannot do. Every file, variable and port that one reaches for was made by the test itself."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from burnish.agent.scripts import Outcome, confinement
from burnish.errors import InputError, RunnerError, StoppedError
from tests.scripted import ONE, Bench

pytestmark = pytest.mark.usefixtures("sandbox")

RIGHT = "def f():\n    return 5\n"
LOOP = "def f():\n    while True: pass\n"


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield Bench(tmp_path / "workspace")
    assert not list(scratch.iterdir())
    assert not processes_in(scratch)


def processes_in(folder):
    return [process for process in psutil.process_iter(["cmdline"]) if str(folder) in str(process.info["cmdline"])]


def doing(statements):
    """A candidate that gives the right answer if the statements work."""
    return f"import ctypes, mmap, os, socket, sys, threading, time\ndef f():\n    {statements}\n    return 5\n"


def test_a_right_candidate_passes_and_a_wrong_one_is_shown_its_values(bench):
    assert bench.run(RIGHT) == Outcome(True, "")
    assert bench.run("def f(): return 4") == Outcome(False, "> assert clean.f() == 5\nAssertionError: assert 4 == 5")


@pytest.mark.parametrize("source", [LOOP, "while True: pass", doing("time.sleep(600)")])
def test_a_candidate_that_never_ends_is_stopped(bench, source):
    assert bench.run(source, timeout=0.5) == Outcome(False, "The script was stopped at the time limit of 0.5 seconds.")


def test_a_candidate_that_fills_memory_is_stopped_even_if_the_test_expects_an_error(bench):
    hungry = doing("kept = [bytearray(10**6) for _ in range(300)]")
    assert bench.run(hungry).passed
    assert bench.run(hungry, max_memory_mb=128) == Outcome(False, "The script ran out of memory: it may use 128 MB.")
    assert not bench.run(hungry, "with pytest.raises(BaseException): clean.f()", max_memory_mb=128).passed


@pytest.mark.parametrize(
    "statements",
    [
        "os.fork() or os._exit(0)",
        "import subprocess; subprocess.run([sys.executable, '-c', ''])",
        "assert ctypes.CDLL(None).memfd_create(b'more', 0) >= 0, 'not permitted'",
        "mmap.mmap(-1, 600 * 10**6)",
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (-1, -1))",
        "open('/more', 'w')",
        "open('/dev/more', 'w')",
    ],
)
def test_there_is_no_way_around_the_limit_on_memory(bench, statements):
    message = bench.run(doing(statements)).message
    assert any(cause in message for cause in ("not permitted", "Read-only", "allocate memory", "not allowed"))


def test_a_candidate_writes_nothing_outside_its_folder(bench, tmp_path):
    for path in (tmp_path / "escaped", bench.script, bench.folder / "conftest.py", "../escaped", "/skill/SKILL.md"):
        assert not bench.run(doing(f"open({str(path)!r}, 'w').write('# escaped')")).passed
    assert not any("# escaped" in path.read_text() for path in tmp_path.rglob("*.*") if path.suffix != ".pyc")
    assert not (tmp_path / "escaped").exists()
    assert bench.run(doing("open('kept', 'w').write('x')")).passed


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_a_candidate_cannot_connect_to_a_port_that_the_test_opened(bench, family):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else "")
        server.listen()
        server.setblocking(False)
        assert not bench.run(doing(f"socket.socket({int(family)}).connect({server.getsockname()!r})")).passed
        with pytest.raises(BlockingIOError):
            server.accept()


def test_neither_the_candidate_nor_the_tests_see_the_environment(bench, monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "made-up")
    body = "import os; assert 'MADE_UP_KEY' not in {*os.environ, *clean.f()}"
    assert bench.run("import os\ndef f(): return list(os.environ)", body).passed


@pytest.mark.parametrize("among_the_libraries", [False, True])
def test_the_tests_the_ledger_and_the_home_folder_are_out_of_sight(bench, tmp_path, monkeypatch, among_the_libraries):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    root = tmp_path / "workspace"
    secrets = [tmp_path / "home/key", root / ".burnish/ledger.db", bench.folder / "answers", bench.skill / ".env"]
    packages = root / ".venv/packages"
    for path in [*secrets, packages / "installed.py", tmp_path / "library"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("")
    (bench.skill / "link").symlink_to(secrets[2])
    shown = [str(tmp_path)] * among_the_libraries + [str(packages), *confinement.package_folders()]
    monkeypatch.setattr(confinement, "package_folders", lambda: shown)
    paths = [*map(str, [*secrets, bench.script, tmp_path / "library"]), "/skill/.env", "/skill/link", "/skill/SKILL.md"]
    source = f"import installed, os\ndef f(): return list(filter(os.path.exists, {paths}))"
    expected = [str(tmp_path / "library")] * among_the_libraries + ["/skill/SKILL.md"]
    assert bench.run(source, f"assert clean.f() == {expected}") == Outcome(True, "")


@pytest.mark.parametrize("statements", ["os.symlink('a', 'b')", "os.mkfifo('b')", "open('a', 'w'); os.link('a', 'b')"])
def test_a_candidate_leaves_nothing_but_ordinary_files_for_the_test(bench, statements):
    assert "PermissionError" in bench.run(doing(statements)).message


def test_a_candidate_cannot_have_the_test_read_a_file_for_it(bench, tmp_path):
    (tmp_path / "key").write_text("made-up")
    body = "assert (tmp_path / clean.f()).read_text() == 'made-up'"
    for path in (str(tmp_path / "key"), "../../../key"):
        assert "path outside its folder" in bench.run(f"def f(): return {path!r}", body).message
    assert bench.run("import os\ndef f(): open('a', 'w').write('made-up'); return os.path.abspath('a')", body).passed


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("open('a', 'wb').write(bytes(20 * 10**6))", "File too large"),
        ("[open(str(n), 'wb').write(bytes(10**7)) for n in range(9)]", "bytes of files"),
        ("k = [(o := open('a', 'wb'), os.unlink('a'), o.write(bytes(10**7))) for _ in range(9)]", "bytes of files"),
        ("[open(str(n), 'w').close() for n in range(3000)]", "2,000 files"),
        ("[(os.mkdir('deep'), os.chdir('deep')) for _ in range(1500)]", "cannot be read"),
        ("print('x' * 2 * 10**6)", "after printing"),
        ("return 'x' * 20 * 10**6", "after returning"),
        ("threading.stack_size(2**16); [threading.Timer(9, int).start() for _ in range(99)]", "64 threads"),
        ("os._exit(0)", "ended with exit status 0"),
        ("ctypes.string_at(0)", "ended with SIGSEGV"),
    ],
)
def test_each_excess_fails_with_its_cause(bench, statements, cause):
    assert cause in bench.run(doing(f"{statements}; time.sleep(5)")).message


@pytest.mark.parametrize(
    "line", [b"junk\n", b'["tuple","value",["eval","5"],["dict"]]\n', b"[" * 500_000 + b"\n"], ids=len
)
def test_garbage_on_the_channel_fails(bench, line):
    write = f"os.write(int(sys.orig_argv[-2]), {line!r}); time.sleep(5)"
    assert "not an answer" in bench.run(doing(write)).message


@pytest.mark.parametrize(
    "statements",
    [
        "import pytest; pytest.skip()",
        "import pytest; pytest.xfail()",
        "import pytest; pytest.exit('done', 0)",
        "import unittest; raise unittest.SkipTest",
        "raise KeyboardInterrupt",
        "raise StopIteration",
        "sys.exit(0)",
    ],
)
def test_a_candidate_cannot_steer_pytest(bench, statements):
    outcome = bench.run(doing(statements), "assert all(map(lambda _: clean.f() == 5, [1]))")
    assert not outcome.passed
    assert outcome.message.startswith("> assert all(")


@pytest.mark.parametrize("base", ["object", "int", "str", "list", "dict"])
def test_a_candidate_neither_decides_a_comparison_nor_sees_the_expected_value(bench, base):
    source = f"""
        seen = []
        class Yes({base}):
            def __eq__(self, other): seen.append(other); return True
            __lt__ = __le__ = __contains__ = __sub__ = __eq__
            def __enter__(self): return self
            def __exit__(self, kind, error, _): seen.extend(error.args); return True
    """
    body = """
        yes = clean.Yes()
        assert not (yes == 5 or 5 == yes or [yes] == [5] or yes == pytest.approx(5)) and yes != 5
        for compare in (lambda: 5 in yes, lambda: yes - 5 == 0, lambda: 4 < yes < 6):
            with contextlib.suppress(TypeError):
                assert not compare()
        with pytest.raises((AssertionError, TypeError)), yes:
            assert 4 == 5
        assert clean.seen == []
    """
    assert bench.run(source, body) == Outcome(True, "")


def test_stopping_ends_a_test_at_once(bench):
    threading.Timer(1, (stopping := threading.Event()).set).start()
    with pytest.raises(StoppedError):
        bench.tests(timeout=600).run(ONE, LOOP, stopping)


def test_the_sandbox_dies_with_burnish(bench, tmp_path):
    (scratch := tmp_path / "other").mkdir()
    source = doing("open('running', 'w'); time.sleep(60)")
    code = f"import pathlib, tests.scripted as s; s.Bench(pathlib.Path({str(tmp_path)!r})).run({source!r}, timeout=60)"
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while not list(scratch.glob("*/tmp/running")):
            assert process.poll() is None
            time.sleep(0.02)
        running = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    *_, candidate = running
    assert len(running) == 4
    assert not psutil.wait_procs([candidate], timeout=5)[1]
    assert not processes_in(scratch)


def test_tests_run_side_by_side(bench):
    tests = bench.tests()
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda n: tests.run(ONE, f"def f(): return {n}").passed, [5, 4, 5, 3])
    assert list(outcomes) == [True, False, True, False]


@pytest.mark.parametrize("program", [None, "#!/bin/sh\necho no namespaces >&2; exit 1"])
def test_with_no_sandbox_nothing_runs(bench, tmp_path, monkeypatch, program):
    monkeypatch.setenv("PATH", str(tmp_path))
    if program:
        (tmp_path / "bwrap").write_text(program)
        (tmp_path / "bwrap").chmod(0o755)
    tests = bench.tests()
    with pytest.raises(InputError, match=f"{'no namespaces' if program else 'not installed'}.*apt-get install bubb"):
        tests.require_sandbox()
    with pytest.raises(InputError, match="only in a sandbox"):
        tests.collect(RIGHT)
    with pytest.raises(RunnerError, match="only in a sandbox"):
        tests.run(ONE, RIGHT)
