"""AES-GCM encryption of stored secrets. Decryption needs the same associated data as encryption."""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lense.core.errors import ConflictError
from lense.core.keys import read_key

KEY_NAME = "sealing"
NONCE_BYTES = 12


def read_encryption_keys() -> list[str]:
    """Return the keys, newest first. There is more than one only during a rotation."""
    return read_key(KEY_NAME).split()


def encrypt_secret(secret: str, associated_data: str) -> str:
    nonce = secrets.token_bytes(NONCE_BYTES)
    try:
        cipher = AESGCM(bytes.fromhex(read_encryption_keys()[0]))
    except IndexError, ValueError:
        raise ConflictError(
            "The encryption key file is damaged. Restore it, or make a new one: lense rotate-key"
        ) from None
    return (nonce + cipher.encrypt(nonce, secret.encode(), associated_data.encode())).hex()


def decrypt_secret(ciphertext: str, associated_data: str) -> str:
    """Return an empty string if `ciphertext` was modified, `associated_data` differs, or the key is lost."""
    for key in read_encryption_keys():
        try:
            data = bytes.fromhex(ciphertext)
            cipher = AESGCM(bytes.fromhex(key))
            return cipher.decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], associated_data.encode()).decode()
        except InvalidTag, ValueError:
            continue
    return ""
