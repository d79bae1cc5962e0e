"""The console's socket and certificate, tried before anything is built on them."""

import socket
import ssl

from fluxglow.console.config import ConsoleConfig
from fluxglow.domain.errors import FluxglowError


def check_certificate(config: ConsoleConfig) -> None:
    if config.cert_file is None:
        return
    try:
        # With no password given, an encrypted key would prompt on the terminal for ever.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(config.cert_file, config.key_file, "")
    except OSError as error:
        raise FluxglowError(
            f"console.cert_file and key_file must be a readable PEM certificate and its key ({error})"
        ) from None


def listen(config: ConsoleConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        return socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise FluxglowError(
            f"the console cannot listen on {config.host}:{config.port} ({cause}); change [console]"
        ) from None


def url_of(config: ConsoleConfig) -> str:
    host = next(iter(config.names), f"[{config.host}]" if ":" in config.host else config.host)
    return f"{'https' if config.cert_file else 'http'}://{host}:{config.port}/"
