"""Why a broker cannot be reached, and what to do about it."""

import ssl

from paho.mqtt.reasoncodes import ReasonCode

from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.domain.errors import FluxglowError

# OpenSSL's verification errors.
OUT_OF_DATE = (9, 10)
STRICT_CHECKS = range(78, 95)  # Python applies these from 3.13 on


class BrokerError(FluxglowError):
    """The broker cannot be reached, or will not have us."""


class VersionError(BrokerError):
    """The broker says that it does not speak this version."""


class HangUpError(BrokerError):
    """The broker hung up with no answer: it is starting or stopping, or could not read our greeting."""


def _remedy(cause: object) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        if cause.verify_code in OUT_OF_DATE:
            return "check this host's clock, and the dates of the broker's certificate and its authority's"
        if cause.verify_code in STRICT_CHECKS:
            return (
                "a certificate lacks an extension that Python 3.13 and later require; issue it again, "
                "and give the authority `-addext keyUsage=critical,keyCertSign,cRLSign`"
            )
        return "check mqtt.ca_file, and that mqtt.host is the name in the broker's certificate"
    if isinstance(cause, ssl.SSLError):
        return "check that mqtt.port is the broker's TLS port, and that it accepts mqtt.cert_file"
    if isinstance(cause, ReasonCode):
        if cause == "Unsupported protocol version":
            return "check mqtt.version"
        if cause in ("Retain not supported", "QoS not supported"):
            return "allow QoS 1 and retained messages on the broker"
        return "check mqtt.username, password_file and cert_file"
    return "check that it is running, and mqtt.host, port, tls and cert_file; its own log may say more"


def unreachable(config: MqttConfig, cause: object, kind: type[BrokerError] = BrokerError) -> BrokerError:
    host, port = config.address
    return kind(f"no connection to the broker at {host}:{port} ({cause}); {_remedy(cause)}")
