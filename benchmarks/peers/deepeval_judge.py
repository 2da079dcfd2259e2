"""DeepEval's GEval and FaithfulnessMetric. A question is its own evaluation step, so that no steps are generated."""

import os

from benchmarks.peers.driving import measure, serve


def work(model, questions, drafts, together):
    from deepeval.metrics import FaithfulnessMetric, GEval
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase, SingleTurnParams
    from openai import DefaultHttpxClient

    # Without a client of the user's, DeepEval builds one for every call.
    judge_model = OpenAIModel(model, base_url=os.environ["OPENAI_API_BASE"], http_client=DefaultHttpxClient())
    options = {"model": judge_model, "threshold": 0.7, "async_mode": False}

    def g_eval(asked):
        factual = any(question["scale"] == "yes_no" for question in asked)
        shown = [SingleTurnParams.ACTUAL_OUTPUT, *([SingleTurnParams.RETRIEVAL_CONTEXT] if factual else [])]
        return GEval("rubric", shown, evaluation_steps=[question["ask"] for question in asked], **options)

    metrics = [g_eval(questions)] if together else [g_eval([question]) for question in questions]
    metrics.append(FaithfulnessMetric(**options))

    def judge(draft):
        case = LLMTestCase(input=draft["request"], actual_output=draft["text"], retrieval_context=[draft["source"]])
        for metric in metrics:
            metric.measure(case, _show_indicator=False)
        return all(metric.is_successful() for metric in metrics)

    return measure(judge, drafts)


if __name__ == "__main__":
    serve(work)
