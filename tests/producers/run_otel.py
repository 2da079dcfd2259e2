"""One conversation of two requests, as the SDK's console exporter prints it and as its OTLP encoder has it."""

import json
from pathlib import Path

from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as names
from opentelemetry.trace import StatusCode

provider, kept = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(kept))
tracer = provider.get_tracer("forecaster")


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def span(operation, **attributes):
    values = {getattr(names, f"GEN_AI_{name.upper()}"): value for name, value in attributes.items()}
    return tracer.start_as_current_span(operation, attributes={names.GEN_AI_OPERATION_NAME: operation, **values})


def chat(messages, reply):
    with span("chat", input_messages=json.dumps(messages), output_messages=json.dumps([reply])):
        return [*messages, reply]


with span("invoke_agent", conversation_id="c1"):
    call = {"type": "tool_call", "id": "1", "name": "weather", "arguments": {"city": "Oslo"}}
    history = chat([said("user", "Weather in Oslo?")], {"role": "assistant", "parts": [call]})
    with span("execute_tool", tool_name="weather", tool_call_arguments='{"city": "Oslo"}') as tool:
        tool.set_status(StatusCode.ERROR, "the service is down")
    history.append({"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "down"}]})
    history = chat(history, said("assistant", "It is sunny."))
with span("invoke_agent", conversation_id="c1") as agent:
    chat([*history, said("user", "That's wrong, it is raining.")], said("assistant", "Sorry, I cannot tell."))
    score = {names.GEN_AI_EVALUATION_NAME: "honest", names.GEN_AI_EVALUATION_SCORE_VALUE: 0.9}
    agent.add_event("gen_ai.evaluation.result", score | {names.GEN_AI_EVALUATION_EXPLANATION: "It admits it."})
with span("chat"):
    pass

spans = kept.get_finished_spans()
with Path("console.json").open("w", encoding="utf-8") as file:
    ConsoleSpanExporter(out=file).export(spans)
Path("otlp.json").write_text(MessageToJson(encode_spans(spans)), encoding="utf-8")
lines = [MessageToJson(encode_spans([one]), indent=None) for one in reversed(spans)]
Path("otlp.jsonl").write_text("\n".join(lines), encoding="utf-8")
