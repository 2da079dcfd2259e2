"""One simulated reflector for every optimizer. It draws the same conclusions, and words them as the request asks."""

import json
import re
from collections import Counter
from random import Random

from benchmarks.simulation.worlds import SIDE_EFFECT, TAG, WRONG_APPROACH, line, prose

MOST_CHANGES = 6
"""In any one reply. With no limit, a rewrite would take in every stray fault, and GEPA would end lower."""
_FAULT = re.compile(r"shows fault f(\d+)")


class Reflector:
    def __init__(self, kind, seed):
        self._kind, self._seed, self._asked = kind, seed, Counter()

    def __call__(self, system, request):
        self._asked[request] += 1
        chance = Random(f"{self._seed} {self._asked[request]} {request}")  # whichever thread comes first
        thinking = prose(chance.random(), 60)
        if "new_instruction" in system:  # dspy.GEPA
            skill = request.partition("\n")[2].partition("\n\n[[ ## ")[0]
            return json.dumps({"new_instruction": _rewritten(skill, self._changes(skill, request, chance))})
        if "Your output fields are:" in system:  # MIPROv2, whose proposer is shown no feedback
            name, basic = (
                re.search(r"output fields are:\W+1\. `(\w+)", system)[1],
                _tagged("basic_instruction", request),
            )
            return f"<{name}>{' '.join([*basic[:1], thinking[:100]])}</{name}>"
        skill = _tagged("instructions", request)[0]
        if asked := re.search(r'key "(gradients|rewrites|paraphrases)"', request):
            return json.dumps({asked[1]: self._for_protegi(asked[1], skill, request, chance)})
        changes = self._changes(skill, request, chance)
        most = int(re.search(r"at most (\d+) edits", request)[1])
        failures = _tagged("failure", request)
        edits = [
            {"action": action, "old": old, "text": new, "for": _showing(fault, failures)}
            for fault, action, old, new in _allowed(skill, changes, may_rewrite='"rewrite"' in request)[:most]
        ]
        return json.dumps({"diagnosis": thinking, "edits": edits})

    def _for_protegi(self, wanted, skill, request, chance):
        count = int(re.search(r"a list of (\d+)", request)[1])
        if wanted == "gradients":
            faults = Counter(_FAULT.findall(request)).most_common(count)
            return [f"The answer often shows fault f{fault}. {prose(fault, 20)}" for fault, _ in faults]
        if wanted == "rewrites":
            return [_rewritten(skill, self._changes(skill, request, chance)) for _ in range(count)]
        return [f"{prose(chance.random(), 2)} {skill.split(maxsplit=2)[2]}" for _ in range(count)]

    def _changes(self, skill, request, chance):
        """(fault, the line to drop, the line to add), for the most frequent faults first."""
        kind, changes = self._kind, []
        present = {int(tag[1]): text.lstrip("- ") for text in skill.splitlines() if (tag := TAG.search(text))}
        spurned = Counter(int(tag[0]) for tag in TAG.findall(request.partition("were tried already")[2]))
        for fault, count in Counter(map(int, _FAULT.findall(request))).most_common():
            found, serial = chance.random() < 1 - (1 - kind.insight) ** count, chance.randrange(10**6)
            if fault == WRONG_APPROACH:
                changes += [(fault, present[fault], "")] if found and fault in present else []
            elif fault >= SIDE_EFFECT:
                if found and (rule := fault - SIDE_EFFECT) in present:
                    changes.append((fault, present[rule], line(rule, "sound", serial)))
            elif count > 1 or (fault not in present and chance.random() < 0.9 * 0.6 ** spurned[fault]):
                blunt = kind.side_effects and fault % 2
                effect = "junk" if not found or fault >= kind.rules else "blunt" if blunt else "sound"
                changes.append((fault, present.get(fault, ""), line(fault, effect, serial)))
        return changes[:MOST_CHANGES]


def _rewritten(skill, changes):
    lines = skill.strip().splitlines()
    for fault, old, new in changes:
        lines = [text for text in lines if not (old and old in text) and f"[{fault}.wrong" not in text]
        lines += [f"- {new}"] if new else []
    return "\n".join(lines)


def _allowed(skill, changes, *, may_rewrite):
    if may_rewrite and any(fault == WRONG_APPROACH for fault, _, _ in changes):
        return [(WRONG_APPROACH, "rewrite", "", _rewritten(skill, changes))]
    return [(fault, "replace" if old and new else "add" if new else "delete", old, new) for fault, old, new in changes]


def _showing(fault, failures):
    return [number for number, text in enumerate(failures, 1) if str(fault) in _FAULT.findall(text)]


def _tagged(name, request):
    return re.findall(rf"<{name}[^>]*>\n?(.*?)\n?</{name}>", request, re.DOTALL)
