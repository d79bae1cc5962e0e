"""The station's certificate, and those of the clients that it trusts."""

import socket
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID

from fluxglow.connectors.opcua.config import OpcUaConfig
from fluxglow.domain.errors import SettingsError
from fluxglow.runtime.files import read_limited, write_atomic

OWN_CERTIFICATE, OWN_KEY, REFUSED = "opcua/station.der", "opcua/station.key", "opcua/refused.der"
LIFE_DAYS = 20 * 365  # an expiry would stop the line, and a client pins this one certificate anyway
MAX_BYTES = 1 << 16


def read_certificate(path: Path) -> x509.Certificate:
    data = read_limited(path, MAX_BYTES, SettingsError)
    try:
        return (x509.load_pem_x509_certificate if b"-----BEGIN" in data else x509.load_der_x509_certificate)(
            data
        )
    except ValueError:
        raise SettingsError(f"opcua: {path} is no certificate; export it as DER or PEM") from None


def thumbprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex()


def trusted_thumbprints(config: OpcUaConfig) -> set[str]:
    return {thumbprint(read_certificate(path)) for path in config.trusted}


def application_uri(certificate: x509.Certificate) -> str:
    for extension in certificate.extensions:
        if isinstance(extension.value, x509.SubjectAlternativeName):
            for uri in extension.value.get_values_for_type(x509.UniformResourceIdentifier):
                return uri
    raise SettingsError("opcua: cert_file needs a URI as a subject alternative name, as OPC UA requires")


def read_pair(cert_file: Path, key_file: Path) -> tuple[x509.Certificate, RSAPrivateKey]:
    certificate = read_certificate(cert_file)
    try:
        key = serialization.load_pem_private_key(read_limited(key_file, MAX_BYTES, SettingsError), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise SettingsError(f"opcua: {key_file} must be the unencrypted RSA key of {cert_file.name}, in PEM")
    application_uri(certificate)
    return certificate, key


def own_pair(config: OpcUaConfig, name: str, state_dir: Path) -> tuple[x509.Certificate, RSAPrivateKey]:
    """The configured one, or else the one that the first start makes."""
    cert_file, key_file = (
        config.cert_file or state_dir / OWN_CERTIFICATE,
        config.key_file or state_dir / OWN_KEY,
    )
    if not (config.cert_file or cert_file.exists()):
        from asyncua.crypto import cert_gen  # slow to import, and so kept out of the station's own process

        key, host = cert_gen.generate_private_key(), socket.gethostname()
        names: list[x509.GeneralName] = [
            x509.UniformResourceIdentifier(f"urn:fluxglow:{name}"),
            x509.DNSName(host),
        ]
        names += [] if config.host.is_unspecified else [x509.IPAddress(config.host)]
        made = cert_gen.generate_self_signed_app_certificate(
            key, name, {}, names, [ExtendedKeyUsageOID.SERVER_AUTH], LIFE_DAYS
        )
        write_atomic(key_file, cert_gen.dump_private_key_as_pem(key), 0o600)
        write_atomic(cert_file, made.public_bytes(serialization.Encoding.DER))
    return read_pair(cert_file, key_file)
