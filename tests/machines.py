"""Real servers on loopback: PostgreSQL, MLflow, and a Ray cluster of two nodes. `python -m` runs that cluster."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

# Ray keeps to loopback, and reports nothing.
RAY_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def group(command, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def until(ready, process):
    while not ready():
        assert process.poll() is None
        time.sleep(0.1)


@contextmanager
def postgres(password):
    """Yields its address, with no password and no database."""
    programs, port, user = postgres_programs(), free_port(), {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, **user)
        create = [programs / "initdb", "-NU", "burnish", "-Ascram-sha-256", "-EUTF8", "--pwfile=password", "data"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **user)
        command = [programs / "postgres", "-F", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder]
        with group(command, cwd=folder, stderr=subprocess.DEVNULL, **user) as server:
            until(lambda: not subprocess.call([programs / "pg_isready", "-qh127.0.0.1", f"-p{port}"]), server)
            yield f"postgresql://burnish@127.0.0.1:{port}"


@contextmanager
def mlflow_server(folder):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    # With a `docker` on its PATH, it would open the Docker socket.
    quiet = os.environ | {"PATH": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with group(command, cwd=folder, env=quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        until(ready, server)
        yield url


@contextmanager
def ray_cluster(variables):
    """Yields its address. Its workers have `variables`, and none of this process's keys."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # a socket's path must be short
        own = {"HOME": home, "RAY_TMPDIR": home, "PYTHONPATH": str(Path(__file__).parents[1])}
        command, pipes = [sys.executable, "-m", __name__], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with group(command, cwd=home, env=RAY_QUIET | own | variables, text=True, **pipes) as cluster:
            yield cluster.stdout.readline().strip()


def main():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # The dashboard's process asks the cloud's metadata address where it runs, even with usage reports off.
    Node.start_api_server = lambda *_, **__: None
    node = {"num_cpus": 1, "object_store_memory": 80_000_000, "include_log_monitor": False}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False, "no_monitor": True})
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    with suppress(KeyboardInterrupt):
        sys.stdin.read()
    cluster.shutdown()


if __name__ == "__main__":
    main()
