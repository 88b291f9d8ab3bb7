from argparse import ArgumentParser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lense.management.base import LenseCommand, convert_storage_errors
from lense.operations.backup import restore_backup
from lense.operations.installation import describe_installation


class Command(LenseCommand):
    help = "Replace everything with a backup, on either database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def prepare_installation(self, options: Mapping[str, Any]) -> None:
        """`restore_backup` does this itself, because the database may be missing or damaged."""

    def handle(self, *, file: Path, **options: Any) -> None:
        with convert_storage_errors():
            result = restore_backup(file)
        self.stdout.write(f"Restored {file} into {describe_installation()}: {result.row_counts}.")
        if result.previous_backup_path:
            self.stdout.write(f"What it replaced is in {result.previous_backup_path}.")
        if result.damaged_directory:
            self.stdout.write(f"The previous database was damaged. It is now in {result.damaged_directory}.")
