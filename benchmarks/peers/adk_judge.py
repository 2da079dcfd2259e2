"""ADK's rubric and hallucination evaluators. The source is in the user's turn: both see it there, with no wrapping."""

import asyncio
import os

from benchmarks.peers.driving import measure, serve

LOOP = asyncio.new_event_loop()


def work(model, questions, drafts, samples):
    from google.adk.evaluation.eval_case import Invocation
    from google.adk.evaluation.eval_metrics import EvalMetric, HallucinationsCriterion, RubricsBasedCriterion
    from google.adk.evaluation.hallucinations_v1 import HallucinationsV1Evaluator
    from google.adk.evaluation.rubric_based_final_response_quality_v1 import RubricBasedFinalResponseQualityV1Evaluator

    assert os.environ["OPENAI_API_BASE"].startswith("http://127.0.0.1:")
    options = {"threshold": 1, "judge_model_options": {"judge_model": f"openai/{model}", "num_samples": samples}}
    rubrics = [{"rubric_id": str(n), "rubric_content": {"text_property": q["ask"]}} for n, q in enumerate(questions, 1)]
    rubric = EvalMetric(
        metric_name="rubric_based_final_response_quality_v1",
        criterion=RubricsBasedCriterion(rubrics=rubrics, **options),
    )
    grounding = EvalMetric(metric_name="hallucinations_v1", criterion=HallucinationsCriterion(**options))
    evaluators = [RubricBasedFinalResponseQualityV1Evaluator(rubric), HallucinationsV1Evaluator(grounding)]

    def judge(draft):
        turn = Invocation(
            user_content={"parts": [{"text": f"{draft['request']}\n{draft['source']}"}]},
            final_response={"parts": [{"text": draft["text"]}]},
        )
        scores = [LOOP.run_until_complete(one.evaluate_invocations([turn])).overall_score for one in evaluators]
        return min(scores) == 1  # an unscored draft raises

    return measure(judge, drafts)


if __name__ == "__main__":
    serve(work)
