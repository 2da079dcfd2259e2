"""The finished runs as Markdown tables, and whether they meet the goals."""

from statistics import fmean

from benchmarks.harness import row, table
from burnish.stats import seeded_difference, seeded_mean

ARMS = ("gepa-edits", "gepa-stock", "gepa-tuned", "miprov2", "no-search")
OURS, MIPRO = "gepa-edits", "miprov2"
TUNED_ON = ("e2e_nlg", "trec")
"""The goals are about these. `dart` is held out, and run once when the design is fixed."""
SEEDS = (0, 1, 2)
LEAD = 0.07


def report(results):
    """Prints the tables, and returns each goal with whether it is met."""
    tasks = {}
    for result in sorted(results, key=lambda r: (r["task"] not in TUNED_ON, r["task"], r["arm"], r["seed"])):
        tasks.setdefault(result["task"], {}).setdefault(result["arm"], {})[result["seed"]] = result
    for task, arms in tasks.items():
        _standings(task, arms)
    rivals = sorted({arm for arms in tasks.values() for arm in arms} - {OURS})
    leads = {(task, arm): _lead([arms], arm) for task, arms in tasks.items() for arm in rivals}
    both = [tasks.get(task, {}) for task in TUNED_ON]
    overall = {arm: _lead(both, arm) for arm in rivals}
    if any(leads.values()):
        table(f"Lead of {OURS}, points (95% interval)", *tasks, f"Mean of {' and '.join(TUNED_ON)}")
        for arm in rivals:
            row(arm, *(_points(leads[task, arm], "+") for task in tasks), _points(overall[arm], "+"))
    left = sum(seed not in arms.get(arm, {}) for arms in both for arm in ARMS for seed in SEEDS)
    counted = {f"{arm} on {task}": lead for (task, arm), lead in leads.items() if lead and task in TUNED_ON}
    losses = [name for name, lead in counted.items() if lead.mean < 0]
    behind = f" (behind {', '.join(losses)})" if losses else ""
    mipro = overall.get(MIPRO)
    return {
        f"every run is finished ({left} left)": not left,
        f"{OURS} loses to no arm{behind}": bool(counted) and not losses,
        f"it leads {MIPRO} by {LEAD * 100:.0f} points on average: {_points(mipro, '+')}": mipro and mipro.mean >= LEAD,
    }


def _standings(task, arms):
    spent = ("Rollouts", "Writer tokens", "Reflector tokens", "Seconds", "Characters", "Demos", "Refused")
    table(task, "Test score (95% interval)", "Each seed", "Pass rate", *spent)
    untouched = [run["seed_skill"] for runs in arms.values() for run in runs.values()]
    score, rate = (_mean(untouched, name) for name in ("test", "pass_rate"))
    row("The seed skill", f"{score * 100:.1f}", "", f"{rate:.0%}", *[""] * len(spent))
    for arm, by_seed in arms.items():
        runs = list(by_seed.values())
        tokens = [fmean(run["tokens"].get(role, 0) for run in runs) for role in ("writer", "reflector")]
        row(
            arm,
            _points(seeded_mean([run["scores"] for run in runs], runs[0]["groups"])),
            ", ".join("-" if run["test"] is None else f"{run['test'] * 100:.1f}" for run in runs),
            f"{_mean(runs, 'pass_rate'):.0%}",
            *(f"{n:,.0f}" for n in (_mean(runs, "rollouts"), *tokens, _mean(runs, "seconds"), _mean(runs, "length"))),
            *(f"{_mean(runs, name):.1f}" for name in ("demos", "refused")),
        )


def _lead(tasks, rival):
    """Paired by case, on the seeds that both arms have finished in every task. The tasks' cases are pooled."""
    seeds = sorted(set.intersection(*(set(arms.get(arm, ())) for arms in tasks for arm in (OURS, rival))))
    if not seeds:
        return None
    ours, theirs = (
        [[score for arms in tasks for score in arms[arm][seed]["scores"]] for seed in seeds] for arm in (OURS, rival)
    )
    groups = [group * len(tasks) + n for n, arms in enumerate(tasks) for group in arms[OURS][seeds[0]]["groups"]]
    return seeded_difference(ours, theirs, groups)


def _mean(runs, name):
    return fmean([run[name] for run in runs if run[name] is not None] or [float("nan")])


def _points(estimate, sign=""):
    if estimate is None:
        return "-"
    mean, low, high = (f"{value * 100:{sign}.1f}" for value in (estimate.mean, *estimate.interval))
    return f"{mean} ({low} to {high})"
