"""Google ADK, DeepEval and the LiteLLM proxy, each in a virtual environment of its own, and a stand-in judge."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PINS = {
    "adk": ["google-adk[eval]==2.17.1", "litellm==1.109.5", "openai==3.77.0", "rouge-score==0.1.2", "nltk==3.10.4"],
    "litellm": ["litellm[proxy]==1.116.0"],
    "deepeval": ["deepeval==4.3.1", "openai==3.77.0"],
}
OFFLINE = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_DISABLE_LEGACY_KEYFILE": "1",
    "LITELLM_MODE": "PRODUCTION",  # otherwise it loads .env
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_TELEMETRY_DISABLED": "true",
    "PYTHON_DOTENV_DISABLED": "1",
    "OTEL_SDK_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of reference sets")
    parser.add_argument(
        "--peers", type=Path, help="where the peers are installed and kept (default: a temporary folder)"
    )
    return parser.parse_args()


def install(folder, peer):
    """The environment's Python. One that exists is used as it is."""
    venv = Path(folder, f"peer-{peer}").absolute()
    if not venv.exists():
        subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, venv], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, *PINS[peer]], check=True)
    return venv / "bin" / "python"


def drive(python, driver, jobs, url=None):
    """The driver's result for each job. It inherits no variable, so it sees no key, proxy or setting of the user's."""
    with TemporaryDirectory() as home:
        env = OFFLINE | {"HOME": home, "PYTHONPATH": str(Path(__file__).parents[2])}
        env |= {"OPENAI_API_BASE": url, "OPENAI_API_KEY": "none"} if url else {}
        Path(home, "jobs.json").write_text(json.dumps(jobs))
        done = subprocess.run([python, "-m", f"{__name__}.{driver}"], cwd=home, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{driver} exited with {done.returncode}:\n{done.stderr}")
        return json.loads(Path(home, "results.json").read_text())
