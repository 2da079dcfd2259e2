import pytest

from benchmarks.simulation.ablations import CHANGES, Ablated
from benchmarks.simulation.race import reaching
from benchmarks.simulation.trial import Point, trial
from benchmarks.simulation.worlds import KINDS, World, line
from burnish.optimizers import OPTIMIZERS, load_optimizer
from burnish.optimizers.gepa_edits import GepaEdits

KIND = KINDS["12 rules"]


def test_a_world_pays_for_its_hidden_rules_and_charges_for_junk():
    world = World(KIND, 0)
    sound, junk = ("".join(line(rule, effect, rule) for rule in range(12)) for effect in ("sound", "junk"))
    assert world.true_score(junk) < world.true_score("") - 0.05
    assert world.true_score(sound) > world.true_score("") + 0.4


@pytest.mark.parametrize("name", ["gepa-edits", "gepa", "gepa-stock", "gepa-tuned", "protegi"])
def test_the_simulated_reflector_teaches_each_optimizer_that_reads_feedback(name, tmp_path):
    last = trial(load_optimizer(name, tmp_path), KIND, 0, 400)[-1]
    assert last.rollouts <= 400
    assert last.score > World(KIND, 0).true_score("") + 0.02


@pytest.mark.parametrize("name", [name for name in OPTIMIZERS if "mipro" in name])
def test_mipro_wins_where_demos_help_unless_it_has_none(name, tmp_path):
    kind = KINDS["demos help"]
    gain = trial(load_optimizer(name, tmp_path), kind, 0, 400)[-1].score - World(kind, 0).true_score("")
    assert (gain > 0.05) == (name == "miprov2")


def test_a_search_repeats_exactly_and_each_ablation_changes_it():
    kind = KINDS["seed must be rewritten"]
    whole = trial(GepaEdits(), kind, 1, 400)
    assert trial(GepaEdits(), kind, 1, 400) == whole
    assert [name for name in CHANGES if trial(Ablated(name), kind, 1, 400) == whole] == []


def test_one_lucky_budget_does_not_count_as_reaching_a_score():
    points = [Point(rollouts, 0, score) for rollouts, score in ((100, 0.8), (200, 0.5), (300, 0.7), (400, 0.9))]
    assert reaching(points, 0.7).rollouts == 300
    assert reaching(points, 0.95) is None
