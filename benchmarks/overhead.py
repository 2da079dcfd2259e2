"""What Burnish itself costs: the start of `--help`, and the CPU of a gated request, each beside its peers."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import burnish
from benchmarks.harness import BURNISH, conclude, model_process, row, table, timed
from tests import world

REQUESTS = 1000
LONG_SKILL = world.GOOD_BODY + "".join(f"\n## Part {n}\n\n{'Some further advice. ' * 23}\n" for n in range(40))


def respond(request):
    text = world.write(request)
    return f"<blurb>\n{text}\n</blurb>" if "<blurb>" in request.system else text


def cpu_ms(call, requests=REQUESTS):
    for number in range(50):
        call(world.venue(number))
    started = time.process_time()
    for number in range(requests):
        call(world.venue(number))
    return (time.process_time() - started) / requests * 1000


def gated(folder, url, body):
    workspace = burnish.Workspace(world.build(folder, url, body=body))
    return cpu_ms(lambda text: workspace.run(world.SKILL, text).output)


def peers(folder, url):
    import dspy

    dspy.configure(lm=dspy.LM("openai/writer", api_base=url, api_key="none", model_type="chat", cache=False))
    program = dspy.Predict(dspy.Signature("venue -> blurb", world.GOOD_BODY))
    best = dspy.BestOfN(program, 3, lambda _, made: float(len(made.blurb.split()) <= 12), threshold=1)
    gate = burnish.Gate(program, burnish.Judge(world.CHECKS[1:]))
    yield "`dspy.Predict`: no check, no record", cpu_ms(lambda text: program(venue=text).blurb)
    yield "`burnish.Gate` on it: two checks, no record", cpu_ms(lambda text: gate(venue=text).blurb)
    yield "`dspy.BestOfN` on it: one check, no record", cpu_ms(lambda text: best(venue=text).blurb)
    os.environ["MLFLOW_ENABLE_ASYNC_TRACE_LOGGING"] = "false"  # the default drops traces under this load
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("peer", (folder / "artifacts").as_uri()))
    mlflow.dspy.autolog()
    yield "`dspy.BestOfN` with MLflow autolog: one check, recorded", cpu_ms(lambda text: best(venue=text).blurb, 200)


def main():
    table("Command", "Median of 10, s")
    starts = {
        "`burnish --help`": [BURNISH, "--help"],
        "`mlflow --help`": [sys.executable, "-m", "mlflow", "--help"],
        "`python -c pass`": [sys.executable, "-c", "pass"],
    }
    seconds = {name: statistics.median(timed(*words).seconds for _ in range(10)) for name, words in starts.items()}
    for name, value in seconds.items():
        row(name, f"{value:.2f}")
    table("One request that passes at once", "CPU, ms")
    with tempfile.TemporaryDirectory() as scratch, model_process(respond) as url:
        own = {body: gated(Path(scratch, str(len(body))), url, body) for body in (world.GOOD_BODY, LONG_SKILL)}
        for body, cost in own.items():
            row(f"`Workspace.run`: three checks, recorded, a skill of {len(body):,} characters", f"{cost:.1f}")
        for name, cost in peers(Path(scratch), url):
            row(name, f"{cost:.1f}")
    conclude({"help under 0.3 s": seconds["`burnish --help`"] < 0.3, "a request within 5 ms": max(own.values()) <= 5})


if __name__ == "__main__":
    main()
