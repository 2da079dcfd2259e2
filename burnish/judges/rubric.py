"""Questions that a model answers about a draft."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, Literal, Self
from unicodedata import normalize

from pydantic import Field, model_validator

from burnish.files.settings import Settings
from burnish.judges.asking import ModelCheck, excerpts
from burnish.judges.ballots import Ask, Ballot, Poll, Tally
from burnish.judges.check import Judging
from burnish.judges.passages import passages_of
from burnish.records import Finding, to_json
from burnish.records.codec import as_text
from burnish.records.steps import transcript

YES_NO = {"no": 0.0, "yes": 1.0}
_SCORES = {"yes_no": YES_NO, "1-5": {str(n): (n - 1) / 4 for n in range(1, 6)}}
_SCALES = {"yes_no": "yes or no", "1-5": "1 worst to 5 best"}


class Question(Settings):
    ask: str = Field(min_length=1)
    """Worded so that yes, or 5, is good."""
    scale: Literal["yes_no", "1-5"] = "yes_no"
    weight: float = Field(1, gt=0)
    fix: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _question_alone(cls, data: Any, handler: Any) -> Any:
        return handler({"ask": data} if isinstance(data, str) else data)


class Rubric(ModelCheck):
    """All the questions go in one call, and each gives a finding."""

    kind: Literal["rubric"] = "rubric"
    questions: tuple[Question, ...] = ()
    field: str | None = None
    """A field of the case that holds more questions."""
    guidance: str = ""
    """Notes for the judge, such as what the brand's tone is."""
    needs: tuple[str, ...] = ()
    """Fields of the case that the model is shown, besides its input and any sources."""
    steps: bool = True
    """Show the model what the agent said and called on the way."""
    mean: bool = False
    """Give one finding, so that `min_score` applies to the mean."""
    min_score: float = Field(0.75, ge=0, le=1)

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.questions or self.field):
            raise ValueError("a rubric needs `questions`")
        return self

    @property
    def required_fields(self) -> tuple[str, ...]:
        return self.needs if self.questions or not self.field else (*self.needs, self.field)

    @property
    def keyed(self) -> dict[str, Question]:
        return _keyed(self.questions)

    @property
    def finding_names(self) -> tuple[str, ...]:
        return () if self.mean or self.field else tuple(self.keyed)

    def ballot(self, judging: Judging) -> Ballot:
        keyed = self._asked(judging)
        lines = [
            'Answer each question as "q1": {"reason": "...", "answer": "..."}.',
            *(f"{key}. {question.ask} ({_SCALES[question.scale]})" for key, question in keyed.items()),
            self.guidance.strip(),
        ]
        asks = {key: Ask(_SCORES[question.scale], self.min_score or 0.5) for key, question in keyed.items()}
        fields = {name: to_json(judging.case[name]) for name in self.needs if name.casefold() != "sources"}
        material: dict[str, Any] = {"fields": fields} if fields else {}
        if self.steps and any(step.kind != "stage" for step in judging.draft.steps[:-1]):
            material["steps"] = transcript(judging.draft.steps, judging.room)
        if len(shown := excerpts(judging)) < len(passages_of(judging.sources).texts):
            lines.append("The sources are excerpts. For these questions, do not fault a claim only for their silence.")
        return Ballot("\n".join(lines).strip(), asks, material, shown)

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding | list[Finding]:
        findings = []
        for key, question in self._asked(judging).items():
            tally = tallies[key]
            said = tally.winners[0].answer if tally.winners else ""
            answer = {"yes": judging.say("Yes", "예"), "no": judging.say("No", "아니요")}.get(said, f"{said}/5")
            feedback = f"{question.ask} {answer}. {tally.reasons}".strip() if said else tally.reasons
            fix = question.fix or f"{judging.say('Check before you answer', '답하기 전에 확인하세요')}: {question.ask}"
            findings.append(Finding(tally.score, feedback, fix, check=key, weight=question.weight, votes=tally.counts))
        return _as_one(findings) if self.mean or self.field else findings

    def _asked(self, judging: Judging) -> dict[str, Question]:
        if not self.field:
            return self.keyed
        given = judging.case.get(self.field, [])
        return _keyed([*self.questions, *map(Question.model_validate, given if isinstance(given, list) else [given])])


def _keyed(questions: Sequence[Question]) -> dict[str, Question]:
    return {f"q{number}": question for number, question in enumerate(questions, 1)}


def _as_one(findings: Sequence[Finding]) -> Finding:
    worst = min(findings, key=lambda finding: -1 if finding.score is None else finding.score)
    if worst.score is None:
        return replace(worst, check="")
    score = fmean([finding.score or 0 for finding in findings], [finding.weight for finding in findings])
    feedback = " ".join(finding.feedback for finding in findings if finding.score != 1)
    return replace(worst, score=score, feedback=feedback, check="")


class YesOrNo(ModelCheck):
    """A check that is one fixed question."""

    def ballot_of(self, question: str, material: dict[str, Any]) -> Ballot:
        form = f'Under "{self.kind}", give {{"reason": "...", "answer": "yes" or "no"}}.'
        return Ballot(f"{question} {form}", {self.kind: Ask(YES_NO)}, material)

    def finding_of(self, tallies: Mapping[str, Tally], fault: str, fix: str) -> Finding:
        tally = tallies[self.kind]
        return Finding(
            tally.score, f"{fault if tally.score == 0 else ''} {tally.reasons}".strip(), fix, votes=tally.counts
        )


class Meaning(YesOrNo):
    """The output says what the reference says, in any words."""

    kind: Literal["meaning"] = "meaning"
    field: str = "expected"

    @property
    def required_fields(self) -> tuple[str, ...]:
        return (self.field,)

    @property
    def offline(self) -> bool:
        return True

    def ballot(self, judging: Judging) -> Ballot:
        reference = as_text(judging.case[self.field])
        if normalize("NFC", reference).split() == normalize("NFC", judging.output).split():
            return Ballot("", {})
        question = (
            "Does the draft give the same answer as the `reference`? Wording, order, language and harmless detail may "
            "differ. A key point that is missing, changed or negated may not."
        )
        return self.ballot_of(question, {"reference": reference})

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding:
        if self.kind not in tallies:
            return Finding(1)
        fault = judging.say("It differs in meaning from the reference.", "기준 답변과 뜻이 다릅니다.")
        fix = judging.say("Answer all that was asked, accurately.", "질문받은 내용에 빠짐없이 정확하게 답하세요.")
        return self.finding_of(tallies, fault, fix)


class SimulatedUser(YesOrNo):
    """A simulated user that strays from its plan says nothing of the agent, so the draft is then unmeasured."""

    kind: Literal["simulated_user"] = "simulated_user"
    weight: float = Field(0, ge=0)

    @property
    def required_fields(self) -> tuple[str, ...]:
        return ("simulated_user",)

    def ballot(self, judging: Judging) -> Ballot:
        question = (
            "In the `steps`, does the user keep to the `plan` and its persona in every message, and stop only when the "
            "plan is done or cannot be? Judge the user alone."
        )
        steps = transcript(judging.draft.steps, judging.room)
        return self.ballot_of(question, {"plan": judging.case["simulated_user"], "steps": steps})

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> Finding:
        found = self.finding_of(tallies, "The simulated user left its plan.", "")
        return replace(found, score=found.score or None)
