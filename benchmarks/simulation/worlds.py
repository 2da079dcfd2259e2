"""Simulated tasks. An optimizer meets one only through prompts, drafts and feedback.

A case scores low for each hidden rule that applies to it and that the skill lacks. A skill's line carries a tag such as
`[7.sound.412]`: the fault that it is for, and what it really does. No optimizer reads tags.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import numpy as np

from burnish import Case, Finding

TRAIN, VAL, UNSEEN = 60, 100, 1000
STRAY_FAULTS = 20
"""Faults that feedback may name although no rule would mend them."""
WRONG_APPROACH, SIDE_EFFECT = 900, 100
TAG = re.compile(r"\[(\d+)\.(\w+)\.(\d+)\]")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = Random(0).sample([first + second for first in _SYLLABLES for second in _SYLLABLES], 900)


@dataclass(frozen=True)
class Kind:
    name: str
    rules: int = 12
    insight: float = 0.65
    """The chance that the reflector finds the right rule from one failure. More failures raise it."""
    parts: int = 4
    """A score is the share of this many coin flips. Fewer are noisier."""
    diffuse: int = 0
    """How many of the rules apply to every case. The others apply to one or two cases in `rules`."""
    start: float = 0.35
    junk: float = 0.01
    """What a useless line costs every case, on average. One in five also damages a topic."""
    together: bool = False
    side_effects: bool = False
    bad_seed: bool = False
    demos: float = 0
    """The share of the headroom that only worked examples can win."""
    held_out: bool = False


KINDS = {
    kind.name: kind
    for kind in (
        Kind("12 rules"),
        Kind("25 rules, weak reflector", rules=25, insight=0.35),
        Kind("very noisy", parts=1),
        Kind("diffuse", rules=24, diffuse=24, insight=0.5),
        Kind("side effects", side_effects=True),
        Kind("seed must be rewritten", bad_seed=True),
        Kind("no headroom", rules=0, start=0.88),
        Kind("demos help", rules=6, demos=0.5),
        Kind("rules help only together", together=True, held_out=True),
        Kind("mixed, costly junk", rules=16, diffuse=4, parts=2, insight=0.5, junk=0.025, held_out=True),
    )
}
CEILING = 0.88


def prose(seed, words, vocabulary=slice(100, 500)):
    return " ".join(Random(seed).choices(_WORDS[vocabulary], k=words))


def line(fault, effect, serial):
    return f"{prose(serial, 18, slice(500, 900)).capitalize()} [{fault}.{effect}.{serial}]."


class World:
    def __init__(self, kind, seed):
        self.kind, self._random, draw = kind, Random(seed), np.random.default_rng(seed)
        count, step = TRAIN + VAL + UNSEEN, 2 if kind.together else 1
        topics = range(kind.diffuse, kind.rules, step) or range(12)
        self._topic = np.zeros((count, max(kind.rules, 12)), bool)
        for row in self._topic:
            row[draw.choice(topics, draw.integers(1, 3), replace=False)] = True
        self._topics = list(topics)
        # Each rule's worth on each case, scaled so that all of them together lead from the start to the ceiling.
        worth = self._topic[:, : kind.rules] / 1.5
        worth[:, : kind.diffuse] = 1 / len(topics) if kind.diffuse < kind.rules else 1
        worth *= draw.uniform(0.5, 1.5, kind.rules)
        self._headroom = CEILING - kind.start
        self._worth = worth * self._headroom * (1 - kind.demos) / (worth.sum(axis=1).mean() or 1)
        self._ease = draw.normal(0, 0.17, count)
        self._read = lru_cache(256)(self._effects)
        self.cases = [self._case(number, draw) for number in range(TRAIN + VAL)]
        wrong = [f"- {line(WRONG_APPROACH, 'wrong', n)}" for n in range(8)] if kind.bad_seed else []
        self.seed_skill = "\n".join([f"Answer the ticket. {prose(seed, 40, slice(500, 900))}.", *wrong]) + "\n"

    def _case(self, number, draw):
        """The input hints at its topics, rightly seven times in ten."""
        hints = [t if draw.random() < 0.7 else draw.choice(self._topics) for t in np.flatnonzero(self._topic[number])]
        about = " ".join(_WORDS[3 * hint + word] for hint in hints for word in range(3))
        text = f"Ticket {number}: {about} {prose(int(draw.integers(1e9)), 45)}"
        return Case(text, f"case-{number}", split="train" if number < TRAIN else "val")

    def _effects(self, skill):
        """Each case's expected score, and what each nameable fault costs it."""
        kind, losses = self.kind, {}
        lines = [(int(fault), effect, int(serial)) for fault, effect, serial in TAG.findall(skill)]
        known = {fault for fault, effect, _ in lines if effect in ("sound", "blunt")}
        misled = sum(effect == "wrong" for _, effect, _ in lines) >= 2
        for rule in range(0, kind.rules, 2 if kind.together else 1):
            missing = [r for r in ((rule, rule + 1) if kind.together else (rule,)) if r not in known]
            losses |= {r: self._worth[:, rule] / len(missing) for r in missing}
            if misled:  # a rule then wins only a quarter of its worth
                losses[WRONG_APPROACH] = losses.get(WRONG_APPROACH, 0) + self._worth[:, rule] * 0.75
                losses |= {r: losses[r] / 4 for r in missing}
        examples = skill.count("\nOutput:")
        unnamed = 0.002 * len(lines) + (0.002 if kind.demos else 0.005) * examples
        unnamed += self._headroom * kind.demos * 0.6**examples
        for fault, effect, serial in lines:
            chance = Random(serial)
            if effect == "junk":
                unnamed += chance.expovariate(1 / kind.junk)
                if chance.random() < 0.2:
                    unnamed = unnamed + 0.2 * self._topic[:, chance.choice(self._topics)]
            elif effect == "blunt":
                losses[SIDE_EFFECT + fault] = 0.8 * self._worth[:, (fault + 5) % kind.rules]
        return np.clip(CEILING + self._ease - unnamed - sum(losses.values()), 0.02, 0.98), losses

    def true_score(self, skill):
        """The expected score on cases that no optimizer saw."""
        return float(self._read(skill)[0][TRAIN + VAL :].mean())

    def write(self, skill, request):
        """A draft, which ends in its own score and fault for `check` to read."""
        number, chance = int(request.split(":")[0].split()[1]), self._random
        expected, losses = self._read(skill)
        won = sum(chance.random() < expected[number] for _ in range(self.kind.parts))
        causes = {fault: loss[number] for fault, loss in losses.items() if loss[number]}
        fault = chance.randrange(self.kind.rules + STRAY_FAULTS)
        if causes and chance.random() < 0.8:
            (fault,) = chance.choices(list(causes), list(causes.values()))
        return f"{_draft(number)} <{won / self.kind.parts} {fault}{chance.choice('xyz')}>"


@lru_cache(TRAIN + VAL)
def _draft(number):
    return prose(number, 45)


def check(case, output):
    """Feedback words each fault in three ways, and gives no fix."""
    score, fault = output.rpartition("<")[2].rstrip(">").split()
    return Finding(1) if score == "1.0" else Finding(float(score), f"The answer shows fault f{fault}.")
