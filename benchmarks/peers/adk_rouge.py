"""ADK's `response_match_score`."""

from benchmarks.peers.driving import serve


def work(reference, output):
    from google.adk.evaluation.eval_case import Invocation
    from google.adk.evaluation.eval_metrics import BaseCriterion, EvalMetric
    from google.adk.evaluation.final_response_match_v1 import RougeEvaluator

    def turn(text):
        return Invocation(user_content={"parts": [{"text": "Say it."}]}, final_response={"parts": [{"text": text}]})

    metric = EvalMetric(metric_name="response_match_score", criterion=BaseCriterion(threshold=0.8))
    return RougeEvaluator(metric).evaluate_invocations([turn(output)], [turn(reference)]).overall_score


if __name__ == "__main__":
    serve(work)
