"""`serve`."""

import gc
import os
import socket
from typing import Annotated

import typer

from burnish.cli.options import HERE, Json, Where, enter
from burnish.errors import InputError


def serve(
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="With 0, any that is free.")] = 8484,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    where: Where = HERE,
    as_json: Json = False,
) -> None:
    """Start the console, and the gateway for OpenAI's clients."""
    import uvicorn

    from burnish.web.app import create_app
    from burnish.web.server import Server

    workspace, terminal = enter(where, as_json)
    app = create_app(workspace, host)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listening = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Pass another --host or --port.") from None
    name = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{name}:{listening.getsockname()[1]}"
    terminal.result(
        {"console": url, "gateway": f"{url}/v1"}, f"Console  {url}\nGateway  {url}/v1\nPress Ctrl-C to stop."
    )
    gc.freeze()  # a full collection of the libraries' objects would stall every request in flight
    config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False, timeout_keep_alive=75)
    Server(config).run([listening])
