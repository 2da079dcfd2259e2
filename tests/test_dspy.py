import asyncio
import json
import re

import dspy
import pytest

import burnish
from tests.server import Answer
from tests.world import edits

SHORT = [{"kind": "length", "max_words": 3}]


def reply(**fields):
    return "\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in fields.items())


def answer(request):
    return reply(answer="It is so." if "at most 3 words" in request.system else "Well, it is rather hard to say.")


def examples(numbers):
    return [dspy.Example(question=f"Question {n}?").with_inputs("question") for n in numbers]


@pytest.fixture
def lm(server, models):
    models.writer = answer

    def lm(role):
        return dspy.LM(f"openai/{role}", api_base=server.url, api_key="none", model_type="chat", cache=False)

    with dspy.context(lm=lm("writer")):
        yield lm


def test_the_gate_retries_a_program_and_leaves_it_unchanged(lm):
    program = dspy.Predict("question -> answer")
    instructions = program.signature.instructions
    gate = burnish.Gate(program, burnish.Judge(SHORT))
    for prediction in (gate(question="Why?"), asyncio.run(gate.acall(question="Why?"))):
        assert (prediction.answer, prediction.gate.status, len(prediction.gate.attempts)) == ("It is so.", "shipped", 2)
    assert isinstance(gate, dspy.Module)
    assert program.signature.instructions == instructions


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (reply(answer="one two three four"), "failed"),
        (Answer(reply(answer="Cut"), finish="length"), "failed"),
        ("no fields at all", "failed"),
        (Answer("no", 401), "unmeasured"),
    ],
    ids=["too long", "cut off", "unparsable", "refused key"],
)
def test_a_held_prediction_has_no_output_to_publish(lm, models, given, reason):
    models.writer = lambda request: given
    prediction = burnish.Gate(dspy.Predict("question -> answer"), burnish.Judge(SHORT))(question="Why?")
    assert prediction.gate.reason == reason
    with pytest.raises(AttributeError):
        _ = prediction.answer


def test_the_metric_works_in_dspy_s_own_gepa_and_evaluate(lm, models, server):
    models.reflector = lambda request: json.dumps({"new_instruction": "Use at most 3 words."})
    judge, program = burnish.Judge(SHORT), dspy.Predict("question -> answer")
    optimizer = dspy.GEPA(metric=judge.metric, max_metric_calls=16, reflection_lm=lm("reflector"), num_threads=2)
    better = optimizer.compile(program, trainset=examples(range(4)), valset=examples(range(4, 8)))
    assert "It has 7 words. Use at most 3 words." in server.to("reflector")[0].text
    evaluate = dspy.Evaluate(devset=examples(range(8, 10)), metric=judge.metric)
    assert (evaluate(program).score, evaluate(better).score) == (0, 100)


def test_an_unmeasured_draft_stops_dspy_instead_of_scoring_zero(lm):
    judge = burnish.Judge([lambda case, output: 1 / 0])
    with pytest.raises(burnish.Unmeasured, match="ZeroDivisionError"):
        dspy.Evaluate(devset=examples(range(3)), metric=judge.metric)(dspy.Predict("question -> answer"))


def test_evolve_proves_a_gain_and_returns_a_program_that_saves(lm, tmp_path):
    program, evolve = dspy.Predict("question -> answer"), burnish.Evolve(metric=burnish.Judge(SHORT).metric, budget=60)
    better = evolve.compile(
        program, trainset=examples(range(10)), valset=examples(range(10, 20)), testset=examples(range(20, 30))
    )
    assert (evolve.report.outcome, evolve.report.test.candidate) == ("improved", 1)
    better.save(tmp_path / "better.json")
    assert program(question="Why?").answer != "It is so."
    program.load(tmp_path / "better.json")
    assert program(question="Why?").answer == "It is so."


def test_evolve_edits_each_of_several_predictors_with_a_plain_metric(lm, models):
    class Pipeline(dspy.Module):
        def __init__(self):
            self.research = dspy.Predict(dspy.Signature("question -> notes", "Take notes."))
            self.write = dspy.Predict(dspy.Signature("notes -> answer", "Answer."))

        def forward(self, question):
            return self.write(notes=self.research(question=question).notes)

    def write(request):
        if "Take notes." in request.system:
            return reply(notes="dated" if "Give dates." in request.system else "vague")
        notes = re.search(r"dated|vague", request.user)[0]
        return reply(answer=notes + (" signed" if "Sign it." in request.system else ""))

    def metric(gold, pred):
        return ("dated" in pred.answer) / 2 + ("signed" in pred.answer) / 2

    models.writer = write
    models.reflector = lambda request: edits("Give dates." if "<instructions>\nTake" in request.user else "Sign it.")
    evolve = burnish.Evolve(metric=metric, budget=120, reflection_lm=lm("reflector"))
    better = evolve.compile(Pipeline(), trainset=examples(range(30)))
    assert better(question="Why?").answer == "dated signed"
    assert {(edit.component, edit.text) for edit in evolve.report.edits} == {
        ("research", "Give dates."),
        ("write", "Sign it."),
    }
    assert evolve.report.outcome == "untested"


def test_evolve_stops_on_a_refused_key_and_on_a_leaky_test_set(lm, models):
    evolve, program = burnish.Evolve(metric=burnish.Judge(SHORT).metric, budget=60), dspy.Predict("question -> answer")
    with pytest.raises(burnish.InputError, match="2 test examples share"):
        evolve.compile(program, trainset=examples(range(10)), testset=examples(range(8, 20)))
    models.writer = lambda request: Answer("no", 401)
    with pytest.raises(burnish.BurnishError, match="refused the key"):
        evolve.compile(program, trainset=examples(range(10)))


def test_a_gate_saves_its_program_and_no_key(lm, server, tmp_path):
    secret = "sk-test-0123456789abcdef"
    model = dspy.LM("openai/judge", api_base=server.url, api_key=secret, model_type="chat")
    judge = burnish.Judge([{"kind": "rubric", "questions": ["Plain?"]}], model=model)
    gate = burnish.Gate(dspy.Predict("question -> answer"), judge)
    assert gate(question="Why?").gate.status == "shipped"
    gate.save(tmp_path / "gate.json")
    assert "program" in json.loads((tmp_path / "gate.json").read_text())
    assert secret not in (tmp_path / "gate.json").read_text()


def test_a_cap_counts_the_program_s_calls_and_refuses_those_it_cannot_count(lm, server):
    program, judge, own = dspy.Predict("question -> answer"), burnish.Judge(SHORT), lm("judge")
    evolve = burnish.Evolve(metric=judge.metric, budget=60, max_tokens=100_000)
    evolve.compile(program, trainset=examples(range(20)))
    assert sum(usage.tokens for usage in evolve.report.usage.values()) == server.tokens
    with pytest.raises(burnish.InputError, match="calls openai/judge by itself"):
        burnish.Evolve(metric=lambda gold, pred: bool(own("Good?")), max_tokens=100_000).compile(
            program, trainset=examples(range(20))
        )
    assert not server.to("judge")


def test_the_judged_field_is_the_answer_and_never_a_guess(lm, models):
    judge = burnish.Judge([lambda case, output: "sorry" not in output])
    models.writer = lambda request: reply(answer="sorry", confidence=0.9)
    assert burnish.Gate(dspy.Predict("q -> answer, confidence: float"), judge)(q="Why?").gate.reason == "failed"
    models.writer = lambda request: reply(answer="sorry", title="Fine")
    with pytest.raises(burnish.InputError, match="Name the field to judge"):
        burnish.Gate(dspy.Predict("q -> answer, title"), judge)(q="Why?")
    react = dspy.Prediction(answer="sorry", history=dspy.History(messages=[]), termination_reason="submit")
    assert judge.metric(examples([0])[0], react).score == 0


def test_a_held_prediction_scores_zero_and_any_input_names_work(lm, models):
    models.writer = lambda request: reply(answer="one two three four")
    judge = burnish.Judge(SHORT)
    held = burnish.Gate(dspy.Predict("sources, group -> answer"), judge)(sources=[{"url": "a"}], group=["b"])
    assert judge.metric(examples([0])[0], held).score == 0


def test_a_metric_on_another_scale_stops_the_search(lm):
    with pytest.raises(burnish.BurnishError, match="returned 100"):
        burnish.Evolve(metric=lambda gold, pred: 100).compile(
            dspy.Predict("question -> answer"), trainset=examples(range(20))
        )
