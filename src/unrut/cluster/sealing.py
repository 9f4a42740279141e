"""Seals what is sent to a job, so that only its driver can open it.

Ray keeps a job's command, variables and files for anyone with access to the cluster to read. The key that opens a
parcel exists only in the memory of the one driver that waits for it.
"""

import hashlib

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

_KEY_BYTES = 32
_NONCE = bytes(12)
"""Each parcel has a key of its own."""


class Recipient:
    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()
        self.public_key = self._key.public_key().public_bytes_raw().hex()

    def open(self, parcel: bytes) -> bytes:
        return _cipher(self._key, parcel[:_KEY_BYTES]).decrypt(_NONCE, parcel[_KEY_BYTES:], None)


def seal(content: bytes, public_key: str) -> bytes:
    once = X25519PrivateKey.generate()
    return once.public_key().public_bytes_raw() + _cipher(once, bytes.fromhex(public_key)).encrypt(
        _NONCE, content, None
    )


def _cipher(own: X25519PrivateKey, other: bytes) -> ChaCha20Poly1305:
    shared = own.exchange(X25519PublicKey.from_public_bytes(other))
    both = sorted([own.public_key().public_bytes_raw(), other])
    return ChaCha20Poly1305(hashlib.sha256(b"".join([shared, *both])).digest())
