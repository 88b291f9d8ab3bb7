# ruff: noqa: N999  (Django names a command after its file)
from typing import Any

from lense.config.registry import SETTINGS
from lense.config.rotation import rotate_key
from lense.config.store import load_config
from lense.core.caller import CONSOLE
from lense.management.base import LenseCommand


class Command(LenseCommand):
    help = "Re-encrypt the stored secrets with a new key."

    def handle(self, **options: Any) -> None:
        reencrypted_keys = rotate_key(caller=CONSOLE)
        self.stdout.write(f"The encryption key is new. Re-encrypted: {', '.join(reencrypted_keys) or 'nothing'}.")
        config = load_config()
        if keys := [key for key, setting in SETTINGS.items() if setting.is_secret and config.is_undecryptable(setting)]:
            self.stderr.write(f"The old key could not decrypt these, so enter them again: {', '.join(keys)}.")
