"""A certificate authority for one control plane."""

from pathlib import Path
from typing import NamedTuple

import trustme


class KeyPair(NamedTuple):
    cert: Path
    key: Path


class Authority:
    def __init__(self, folder: Path) -> None:
        self._ca = trustme.CA()
        self._folder = folder
        self.cert = folder / "ca.crt"
        self._ca.cert_pem.write_to_path(self.cert)

    def issue(self, name: str, *hosts: str, group: str | None = None) -> KeyPair:
        """For a server on `hosts`, or for the user `name` in `group`."""
        leaf = self._ca.issue_cert(*(hosts or [name]), common_name=name, organization_name=group)
        pair = KeyPair(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        leaf.cert_chain_pems[0].write_to_path(pair.cert)
        leaf.private_key_pem.write_to_path(pair.key)
        return pair
