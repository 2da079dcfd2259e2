"""What an evolution and a comparison both need in order to start, run and resume."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

from burnish.errors import InputError, RefusedError
from burnish.experiments.dataset import Dataset
from burnish.experiments.fingerprint import Fingerprint
from burnish.experiments.subject import Subject
from burnish.ledger import Ledger
from burnish.ledger.runs import StoredRun
from burnish.models import Model, Operation
from burnish.optimizers.evaluator import Evaluator
from burnish.records import CandidateJudged, EditSource, Event, Progress, RoundEnded

Listener = Callable[[Event], None]


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


@contextmanager
def exclusively(ledger: Ledger, job: str, refusal: str) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(ledger.database.lock(job, timeout=0.2))  # the console may be looking
        except TimeoutError:
            raise RefusedError(refusal) from None
        yield


def _search_lock(skill: str) -> str:
    return f"evolve-{skill}"


def alone(subject: Subject) -> AbstractContextManager[None]:
    refusal = f"'{subject.name}' is being evolved or compared by another process."
    return exclusively(subject.ledger, _search_lock(subject.name), refusal)


def as_it_stands(ledger: Ledger, run: StoredRun) -> StoredRun:
    """A run whose process was killed is still on record as running, but has let go of its lock."""
    if run.status != "running":
        return run
    try:
        with ledger.database.lock(_search_lock(run.skill), timeout=0):
            run = ledger.runs.get(run.id) or run
            return replace(run, status="stopped") if run.status == "running" else run
    except TimeoutError:  # only the latest of its kind can be the one that holds it
        latest = ledger.runs.of(run.skill, "comparison" if run.parent else run.kind)[0]
        return run if latest.id in (run.id, run.parent) else replace(run, status="stopped")


def require_cases(subject: Subject, data: Dataset) -> None:
    if data.shortage:
        raise InputError(f"{subject.cases_path}: {data.shortage}")


def require_unchanged(
    subject: Subject, run: str, fingerprint: Fingerprint, options: object, given: Mapping[str, Any]
) -> None:
    """Of the options `given` to a resume, only the caps may differ from the run's own."""
    changed = [f"--{name}" for name in given if name[:4] != "max_" and given[name] != getattr(options, name)]
    now = Fingerprint.of(subject, subject.skill.live(), subject.file_cases())
    if changed := changed + fingerprint.changes(now, resuming=True):
        raise RefusedError(
            f"Run {run} cannot resume, because these changed: {'; '.join(changed)}. "
            "Undo that, or leave out --resume to start a new run."
        )


def models_of(subject: Subject, sources: Sequence[EditSource]) -> list[Model]:
    reflector = [subject.reflector] if "reflector" in sources else []
    return [*subject.models(subject.judge, subject.sealed_judge), *reflector]


def search_evaluator(subject: Subject, operation: Operation, limit: int, listener: Listener) -> Evaluator:
    return Evaluator(
        subject.runner,
        subject.judge,
        operation.at("search"),
        subject.workers,
        limit,
        lambda done, total: listener(Progress("search", done, total)),
        "search",
    )


def sealed_evaluator(subject: Subject, operation: Operation, limit: int, listener: Listener) -> Evaluator:
    return Evaluator(
        subject.runner,
        subject.sealed_judge,
        operation.at("test"),
        subject.workers,
        limit,
        lambda done, total: listener(Progress("test", done, total)),
    )


def recording(subject: Subject, run: str, listener: Listener) -> Listener:
    """Stores a search's rounds and candidates on their way to `listener`."""
    numbers = count()

    def record(event: Event) -> None:
        if isinstance(event, CandidateJudged | RoundEnded):
            subject.ledger.runs.put_event(run, next(numbers), event)
        listener(event)

    return record
