from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from lense.management.base import LenseCommand, convert_storage_errors
from lense.operations.backup import create_backup
from lense.operations.installation import describe_installation


class Command(LenseCommand):
    help = "Save everything to one file, also while Lense is running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--without-sealing-key", action="store_true", help="omit the key that decrypts API keys")

    def handle(self, *, file: Path, without_sealing_key: bool, **options: Any) -> None:
        with convert_storage_errors():
            row_counts = create_backup(file.resolve(), include_encryption_key=not without_sealing_key)
        key_note = "" if without_sealing_key else " and the key that decrypts your API keys"
        self.stdout.write(f"Saved {describe_installation()} to {file}: {row_counts}.")
        self.stdout.write(f"Keep it private: it holds all users' conversations and documents{key_note}.")
