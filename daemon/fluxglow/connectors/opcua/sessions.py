"""Who may connect, and which connection each request has come by. The library's defaults let anyone in."""

import itertools
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.uacrypto import x509_from_der
from asyncua.server.internal_session import InternalSession
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from fluxglow.connectors.opcua.certificates import REFUSED, application_uri, thumbprint
from fluxglow.domain.software import SOFTWARE
from fluxglow.domain.text import printable
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say

POLICIES = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
MAX_CONNECTIONS = 100

Call = Callable[..., Any]  # a method of the station's `Desk`, by name
calling: ContextVar[int] = ContextVar("calling")  # the client whose method call is being served
_numbers = itertools.count(1)


def _is_whole_and_good(write: ua.WriteValue) -> bool:
    """A gateway that has lost its PLC passes the last value on, with a status that says so."""
    quality = write.Value.StatusCode
    return not write.IndexRange and (quality is None or quality.is_good())


class _Session(InternalSession):
    client = 0  # each activation is another client, since it may come by another connection

    def __init__(self, server: "GuardedServer", name: str) -> None:
        inner, self._server = server.iserver, server
        super().__init__(inner, inner.aspace, inner.subscription_service, name, external=True)
        # The library's tokens are a count, and whoever gives a session's token is bound to that session.
        inner.unregister_external_session(self)
        self.auth_token = ua.NodeId(secrets.token_bytes(32), 0, ua.NodeIdType.ByteString)
        inner.register_external_session(self)

    async def activate_session(self, params: Any, peer_certificate: bytes | None) -> Any:
        """The certificate is the secure channel's, so the client has proved that it has the key."""
        known = self._server.admit(peer_certificate)
        result = await super().activate_session(params, peer_certificate)
        self.client, self.user = next(_numbers), User(role=UserRole.User)
        self._server.ask_station("connect", self.client, known)
        return result

    async def read(self, params: Any) -> Any:
        values = {each.NodeId for each in params.NodesToRead if each.AttributeId == ua.AttributeIds.Value}
        await self._server.before_read(self.client, values)
        return await super().read(params)

    async def write(self, params: Any) -> Any:
        statuses = await super().write(params)
        done = zip(params.NodesToWrite, statuses, strict=True)
        written = {
            each.NodeId: each.Value.Value if status.is_good() and _is_whole_and_good(each) else None
            for each, status in done
            if each.AttributeId == ua.AttributeIds.Value
        }
        self._server.after_write(self.client, written)
        return statuses

    async def call(self, params: Any) -> Any:
        calling.set(self.client)
        return await super().call(params)


class GuardedServer(Server):
    before_read: Callable[[int, set[ua.NodeId]], Awaitable[None]]
    after_write: Callable[[int, dict[ua.NodeId, ua.Variant | None]], None]  # None if it was not taken

    def __init__(self, trusted: set[str], state_dir: Path, ask_station: Call) -> None:
        super().__init__()
        self.ask_station = ask_station
        self._trusted, self._refused_file, self._last_refused = trusted, state_dir / REFUSED, b""

    async def set_up(self, url: str, name: str, certificate: x509.Certificate, key: RSAPrivateKey) -> None:
        await self.init()
        self.set_endpoint(url)
        self.set_server_name(f"fluxglow {name}")
        await self.set_application_uri(application_uri(certificate))
        await self.set_build_info("urn:fluxglow", "fluxglow", "fluxglow", SOFTWARE, "", datetime.now(UTC))
        self.set_security_policy(POLICIES)
        self.set_identity_tokens([ua.AnonymousIdentityToken])  # a user's certificate could come unencrypted
        self.allow_remote_admin(False)
        inner: Any = self.iserver
        inner.certificate, inner.private_key, inner.max_connections = certificate, key, MAX_CONNECTIONS
        inner.create_session = lambda name, **_: _Session(self, name)

    def admit(self, der: bytes | None) -> str:
        """Gives the thumbprint. The last certificate to be refused is kept, for whoever sets a client up."""
        if not der:
            raise ServiceError(ua.StatusCodes.BadSecurityPolicyRejected)
        certificate = x509_from_der(der)  # of a chain, the first
        if thumbprint(certificate) in self._trusted:
            return thumbprint(certificate)
        if der != self._last_refused:
            self._last_refused = der
            with suppress(OSError):
                write_atomic(self._refused_file, der)
            subject = printable(certificate.subject.rfc4514_string()[:200])
            say(f"OPC UA: refused {subject}, which is not in opcua.trusted; see {self._refused_file}")
        raise ServiceError(ua.StatusCodes.BadCertificateUntrusted)

    def connected(self) -> list[int]:
        """The clients whose connections last."""
        sessions = (
            [each.processor.session for each in self.bserver.clients if each.processor]
            if self.bserver
            else []
        )
        return [each.client for each in sessions if isinstance(each, _Session) and each.is_activated()]
