"""A candidate as the DSPy program that MIPROv2 edits, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import dspy

from burnish.optimizers.baselines.candidates import input_of, with_allowed
from burnish.optimizers.search import Search
from burnish.records import Candidate, Case, Edit
from burnish.records.codec import as_text
from burnish.skills.examples import split_examples


# MIPROv2's proposer shows this class's source to the reflector, so it says nothing of Burnish.
class Program(dspy.Module):  # type: ignore[misc]
    def __init__(self, steps: list[Any]) -> None:
        self.steps = steps

    def forward(self, input: str) -> Any:
        for step in self.steps:
            prediction = step(input=input)
            input = prediction.output
        return prediction


def as_example(case: Case) -> Any:
    label = {"output": output} if (output := as_text(case.expected).strip()) else {}
    return dspy.Example(input=input_of(case), **label).with_inputs("input")


class Renderer:
    """A program has a predictor for each component. Its demos become the component's worked examples."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.names = list(search.seed.components)
        self.steps = [dspy.Predict(dspy.Signature("input -> output", text)) for text in search.seed.components.values()]
        self._tidied = [step.signature.instructions for step in self.steps]
        self._refused: set[Edit] = set()
        drafts = (rollout.draft for rollout in search.validation(search.seed))
        self._answering = next(
            (draft.author for draft in drafts if draft.author in self.names and draft.output), self.names[-1]
        )

    def candidate(self, program: Any) -> Candidate:
        edits = [edit for index, step in enumerate(program.predictors()) for edit in self._edits(index, step)]
        seed = self._search.seed
        return with_allowed(self._search, seed, edits, self._refused)

    def _edits(self, index: int, step: Any) -> Iterator[Edit]:
        name = self.names[index]
        text = self._search.seed.components[name]
        if step.signature.instructions != self._tidied[index]:
            text = step.signature.instructions
            yield Edit("rewrite", name, "reflector", text)
        yield from self._examples(name, step.demos, {given for given, _ in split_examples(text)[1]})

    def _examples(self, name: str, demos: Sequence[Any], shown: set[str]) -> Iterator[Edit]:
        """A case's label is the output of the last step only."""
        for demo in demos:
            given, output = demo["input"].strip(), demo.get("output", "").strip()
            bootstrapped = "augmented" in demo
            if given and output and given not in shown and (bootstrapped or name == self._answering):
                shown.add(given)
                origin = "a bootstrapped draft" if bootstrapped else "the expected output"
                yield Edit("example", name, "examples", output, given, f"{origin} of a train case")
