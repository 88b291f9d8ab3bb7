"""Encryption key rotation. At every step, the key file can decrypt the secrets in the database."""

import json
import os
import secrets

from django.db import connection, transaction
from filelock import FileLock

from lense.config import encryption
from lense.config.models import StoredSetting
from lense.config.registry import SETTINGS, Config
from lense.config.store import load_config, settings_changed
from lense.core.caller import Caller
from lense.core.keys import get_key_path, write_key
from lense.core.models import Installation


def rotate_key(*, caller: Caller) -> list[str]:
    """Return the setting keys of the re-encrypted secrets. Undecryptable secrets are left unchanged."""
    with FileLock(get_key_path(encryption.KEY_NAME).with_suffix(".lock")):
        new_key = secrets.token_hex(32)
        _store_keys([new_key, *encryption.read_encryption_keys()])
        if connection.vendor == "sqlite":  # the new ciphertexts must be durable before the old key is removed
            connection.cursor().execute("PRAGMA synchronous=FULL")
        setting_keys = _reencrypt_secrets(caller)
        _store_keys([new_key])
    return setting_keys


def _store_keys(keys: list[str]) -> None:
    write_key(encryption.KEY_NAME, "\n".join(keys))
    with get_key_path(encryption.KEY_NAME).open("a") as file:
        os.fsync(file.fileno())


@transaction.atomic
def _reencrypt_secrets(caller: Caller) -> list[str]:
    Installation.acquire_lock()
    config = load_config()
    decryptable_secrets = [setting for setting in SETTINGS.values() if setting.is_secret and config[setting]]
    for secret in decryptable_secrets:
        ciphertext = encryption.encrypt_secret(config[secret], config.get_associated_data(secret))
        StoredSetting.objects.filter(key=secret.key).update(json=json.dumps(ciphertext))
    setting_keys = [secret.key for secret in decryptable_secrets]
    if setting_keys:
        settings_changed.send(Config, caller=caller, keys=setting_keys)
    return setting_keys
