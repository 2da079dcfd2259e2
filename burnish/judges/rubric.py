"""Questions that a model answers about a draft."""

from collections.abc import Mapping
from typing import Any, Literal
from unicodedata import normalize

from pydantic import Field, model_validator

from burnish.files.settings import Settings
from burnish.judges.asking import ModelCheck, excerpts
from burnish.judges.ballots import Ask, Ballot, Poll, Tally
from burnish.judges.check import Judging
from burnish.judges.passages import passages_of
from burnish.records import Finding, to_json
from burnish.records.codec import as_text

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
    questions: tuple[Question, ...] = Field(min_length=1)
    guidance: str = ""
    """Notes for the judge, such as what the brand's tone is."""
    needs: tuple[str, ...] = ()
    """Fields of the case that the model is shown, besides its input and any sources."""
    min_score: float = Field(0.75, ge=0, le=1)

    @property
    def required_fields(self) -> tuple[str, ...]:
        return self.needs

    @property
    def keyed(self) -> dict[str, Question]:
        return {f"q{number}": question for number, question in enumerate(self.questions, 1)}

    @property
    def finding_names(self) -> tuple[str, ...]:
        return tuple(self.keyed)

    def ballot(self, judging: Judging) -> Ballot:
        lines = [
            'Answer each question as "q1": {"reason": "...", "answer": "..."}.',
            *(f"{key}. {question.ask} ({_SCALES[question.scale]})" for key, question in self.keyed.items()),
            self.guidance.strip(),
        ]
        asks = {key: Ask(_SCORES[question.scale], self.min_score or 0.5) for key, question in self.keyed.items()}
        fields = {name: to_json(judging.case[name]) for name in self.needs if name.casefold() != "sources"}
        material: dict[str, Any] = {"fields": fields} if fields else {}
        if len(shown := excerpts(judging)) < len(passages_of(judging.sources).texts):
            lines.append("The sources are excerpts. For these questions, do not fault a claim only for their silence.")
        return Ballot("\n".join(lines).strip(), asks, material, shown)

    def findings(self, judging: Judging, tallies: Mapping[str, Tally], poll: Poll) -> list[Finding]:
        findings = []
        for key, question in self.keyed.items():
            tally = tallies[key]
            said = tally.winners[0].answer if tally.winners else ""
            answer = {"yes": judging.say("Yes", "예"), "no": judging.say("No", "아니요")}.get(said, f"{said}/5")
            feedback = f"{question.ask} {answer}. {tally.reasons}".strip() if said else tally.reasons
            fix = question.fix or f"{judging.say('Check before you answer', '답하기 전에 확인하세요')}: {question.ask}"
            findings.append(Finding(tally.score, feedback, fix, check=key, weight=question.weight, votes=tally.counts))
        return findings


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
