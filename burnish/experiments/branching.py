"""A promotion as a git commit on a new branch. The work tree, the index and the live version stay as they are."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import BurnishError, InputError, RefusedError
from burnish.experiments.promotion import Order, approve
from burnish.experiments.proof import SealedTest, caveat
from burnish.experiments.subject import Subject, by_role
from burnish.ledger.redaction import redact
from burnish.records import digest
from burnish.skills.versions import Approved


@dataclass(frozen=True)
class Branch:
    skill: str
    version: int
    """Not live until the commit's file is the one in the work tree."""
    branch: str
    commit: str
    repository: Path
    message: str


def commit_to_branch(subject: Subject, order: Order) -> Branch:
    approved = approve(subject, order)
    files = {path.resolve(): content for path, content in subject.skill.files(approved.content).items()}
    top = _repository_of(list(files))
    name = "burnish/" + re.sub(r"[^\w-]+", "-", f"{subject.name}-{approved.run or digest(approved.content)[:8]}")
    if _git(top, "for-each-ref", f"refs/heads/{name}"):
        raise RefusedError(f"{top} has the branch {name} already.")
    message = redact(_message(subject, approved, order.reason))
    parent = _git(top, "rev-parse", "--verify", "HEAD")
    with tempfile.TemporaryDirectory(prefix="burnish-") as scratch:
        index = Path(scratch, "index")
        _git(top, "read-tree", parent, index=index)
        for path, content in files.items():
            place = path.relative_to(top).as_posix()
            mode, _, committed = _git(top, "ls-files", "--stage", "--", place, index=index).partition(" ")
            if committed and not order.hand_edit and _git(top, "diff", "--name-only", parent, "--", place):
                raise RefusedError(f"{path} has changes that are not committed, and the evidence is not about those.")
            blob = _git(top, "hash-object", "-w", "--stdin", f"--path={place}", given=content)
            _git(top, "update-index", "--add", "--cacheinfo", mode or "100644", blob, place, index=index)
        tree = _git(top, "write-tree", index=index)
    commit = _git(top, "commit-tree", tree, "-p", parent, given=message.encode())
    # Recorded first: a version with no branch does no harm, and a branch with no version would lose its evidence.
    version = subject.skill.stage(approved, order.actor, f"on {name}" + (f": {order.reason}" if order.reason else ""))
    _git(top, "branch", name, commit)
    return Branch(subject.name, version, name, commit, top, message)


def _message(subject: Subject, approved: Approved, reason: str) -> str:
    """Totals only. An edit's diagnosis may quote production, so none goes in."""
    evidence = approved.evidence or {"test": SealedTest(), "objection": "It is a hand edit."}
    test = evidence["test"]
    if approved.proven:
        lines = [f"Improve {subject.name} from {test.live:.2f} to {test.candidate:.2f} on sealed cases", ""]
    else:
        lines = [f"Change {subject.name}, without proof", "", evidence["objection"], ""]
    if test.interval:
        lines += [
            f"Sealed test: {test.n} of {test.total} cases measured, at look {test.look}",
            f"Score: {test.live:.3f} to {test.candidate:.3f}",
            f"Gain: {test.gain:+.3f}, 95% interval {test.interval[0]:+.3f} to {test.interval[1]:+.3f}",
            f"Pass rate: {test.live_pass_rate:.0%} to {test.candidate_pass_rate:.0%} of first drafts",
            f"P-value: {test.p_value:.2g}, where {test.alpha:.2g} or less is proof",
            *filter(None, [caveat(test.generated, test.total)]),
        ]
    models = by_role(subject.models(subject.sealed_judge))
    lines += [f"{role.capitalize()}: {model.spec.model}" for role, model in models.items()]
    lines += [f"{label}: {text}" for label, text in (("Run", approved.run), ("Reason", reason)) if text]
    return "\n".join([*lines, f"Replaces: version {approved.over.number}", ""])


def _repository_of(paths: list[Path]) -> Path:
    if not shutil.which("git"):
        raise InputError("--branch needs git, which is not on the PATH.")
    tops = set()
    for path in paths:
        try:
            tops.add(
                Path(
                    _git(next(filter(Path.is_dir, path.parents)), "rev-parse", "--show-toplevel", "HEAD").split("\n")[0]
                )
            )
        except BurnishError as error:
            raise InputError(f"--branch needs {path} to be in a git repository that has a commit. {error}") from None
    if len(tops) > 1:
        raise InputError("--branch makes one commit, and these skills are in several git repositories.")
    return tops.pop()


def _git(folder: Path, *words: str, given: bytes = b"", index: Path | None = None) -> str:
    # In a git hook these would point every command at the hook's own repository.
    own = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    own |= {"GIT_LITERAL_PATHSPECS": "1"} | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(["git", *words], cwd=folder, input=given, capture_output=True, env=own)
    if done.returncode:
        raise BurnishError(f"git {words[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")
    return os.fsdecode(done.stdout).strip()
