"""The gateway as a process."""

import gc
import ipaddress
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing

import uvicorn

from tagstream.errors import InvalidSetting
from tagstream.warm_up import compile_kernels
from tagstream_services.gateway.app import create_app
from tagstream_services.gateway.audits import AuditRunner
from tagstream_services.gateway.protocol import HttpProtocol
from tagstream_services.gateway.settings import GatewaySettings
from tagstream_services.gateway.state import Gateway
from tagstream_services.monitoring import logs
from tagstream_services.monitoring.health import HealthCheck
from tagstream_services.pipeline import PIPELINE
from tagstream_services.runtime.deployment import Deployment

_STOP_SECONDS = 15
_KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, so that they close it first


def run_gateway(
    deployment: Deployment, settings: GatewaySettings, health: HealthCheck, announce: Callable[[str], None]
) -> None:
    """Run until SIGTERM or SIGINT. This takes over the process's signals and logging. `announce` gets the URL."""
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again, once it has answered everyone
        signal.signal(number, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        runtime = stack.enter_context(deployment.open(PIPELINE))
        logs.configure("gateway")  # reading the keys may already find a site in trouble
        gateway = Gateway(runtime, settings)
        if not gateway.keys_required and not _is_loopback(settings.host):
            raise InvalidSetting(
                f"without keys the server listens only on loopback, not on {settings.host!r}:"
                " run `tagstream keys create` first, or give --require-keys"
            )
        listener = stack.enter_context(_bind(settings.host, settings.port))
        address, port = listener.getsockname()[:2]
        compile_kernels()

        async def note_progress() -> None:
            health.note_progress()

        app = create_app(gateway, deployment.membership)
        app.state.audits = stack.enter_context(closing(AuditRunner(deployment)))
        config = uvicorn.Config(
            app,
            loop="uvloop",
            http=HttpProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            callback_notify=note_progress,
            timeout_notify=1,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        with gateway.running():
            gc.freeze()  # or each full collection would walk all that was imported and loaded, while requests wait
            gc.set_threshold(50_000)  # more objects than the requests in flight hold
            listener.listen(config.backlog)
            health.error = None
            announce(f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}")
            uvicorn.Server(config).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _bind(host: str, port: int) -> socket.socket:
    """Bound at once, so that a taken port is reported before the slow start, and listening only after it."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        listener.close()
        cause = getattr(error, "strerror", error)
        raise InvalidSetting(f"cannot listen on {host}:{port}: {cause}; give another --host or --port") from None
    return listener
