"""The serving certificate, followed through renewals."""

import asyncio
import ssl
from pathlib import Path
from typing import NoReturn

import structlog

from worker.errors import UsherError

log = structlog.get_logger()

POLL_SECONDS = 1


class Certificates:
    """Each new connection to `context` gets the latest pair that loaded whole."""

    def __init__(self, cert: Path, key: Path) -> None:
        self._cert, self._key = cert, key
        self._seen = self._contents()
        self.context = self._latest = self._load()
        self.context.sni_callback = self._use_latest  # Called whether or not the client names a server.

    async def keep_current(self) -> NoReturn:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        # By content, as a Secret volume swaps a symlink and leaves no usable time or inode behind.
        if (contents := self._contents()) == self._seen:
            return
        self._seen = contents
        try:
            self._latest = self._load()
        except UsherError as error:
            log.warning("keeping the old certificate", error=str(error))
        else:
            log.info("certificate reloaded")

    def _contents(self) -> tuple[bytes, bytes] | None:
        try:
            return self._cert.read_bytes(), self._key.read_bytes()
        except OSError:
            return None

    def _load(self) -> ssl.SSLContext:
        """Into a new context: a failed load leaves the one that it was tried on unusable."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(self._cert, self._key, password="")  # With none, OpenSSL would prompt.
        except OSError as error:
            raise UsherError(
                f"cannot load the certificate {self._cert} with the key {self._key}: {error.strerror}. "
                "Give --tls-cert and --tls-key a matching pair of PEM files, with no passphrase."
            ) from error
        return context

    def _use_latest(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _: object) -> None:
        connection.context = self._latest
