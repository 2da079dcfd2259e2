"""One session of two requests, in each form that MLflow exports."""

from contextlib import suppress
from pathlib import Path

import mlflow

mlflow.set_tracking_uri("sqlite:///mlflow.db")


@mlflow.trace(span_type="TOOL")
def weather(city):
    raise ConnectionError("the service is down")


@mlflow.trace(span_type="CHAT_MODEL")
def model(messages):
    text = "It is sunny." if "Oslo" in messages[-1]["content"] else "Sorry, I cannot tell."
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


@mlflow.trace(span_type="AGENT")
def answer(question):
    mlflow.update_current_trace(metadata={"mlflow.trace.session": "c1"})
    if "Oslo" in question:
        with suppress(ConnectionError):
            weather("Oslo")
    return model([{"role": "user", "content": question}])["choices"][0]["message"]["content"]


answer("Weather in Oslo?")
answer("That's wrong, it is raining.")
mlflow.flush_trace_async_logging()
last = mlflow.get_last_active_trace_id()
first_thought = mlflow.log_feedback(trace_id=last, name="honest", value=False)
mlflow.override_feedback(trace_id=last, assessment_id=first_thought.assessment_id, value=0.9, rationale="It admits it.")
mlflow.log_feedback(trace_id=last, name="stars", value=4)
mlflow.log_expectation(trace_id=last, name="expected_response", value="I cannot tell.")

traces = mlflow.search_traces(return_type="list")
Path("traces.jsonl").write_text("\n".join(trace.to_json() for trace in traces), encoding="utf-8")
table = mlflow.search_traces()
table.to_json("table.json", orient="records")
table.drop(columns="trace").to_json("columns.jsonl", orient="records", lines=True)
table.to_csv("table.csv")
