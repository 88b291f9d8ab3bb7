from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import Any

from activity import export, ledger, verification
from activity.actions import LedgerAction
from activity.filters import LedgerFilterForm
from lense.core.caller import CONSOLE
from lense.core.errors import InvalidInputError
from lense.management.base import LenseCommand


def _read_checkpoint(path: Path) -> verification.Checkpoint:
    try:
        with path.open("rb") as file:
            return verification.parse_checkpoint(file.read(verification.MAX_CHECKPOINT_BYTES))
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None


class Command(LenseCommand):
    help = "Verify or export the ledger."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subcommands = parser.add_subparsers(dest="subcommand", required=True)
        verify_parser = subcommands.add_parser("verify", help="find the first edited, removed or reordered row")
        verify_parser.add_argument("--checkpoint", type=Path, metavar="FILE", help="also find removed newest rows")
        subcommands.add_parser("checkpoint", help="print the newest row's number and digest, to keep elsewhere")
        export_parser = subcommands.add_parser("export", help="print the ledger, oldest first")
        export_parser.add_argument("--format", choices=export.EXPORT_FORMATS, default="csv")
        export_parser.add_argument("--all-rows", action="store_true", help="with the intent rows of finished calls")
        for name in LedgerFilterForm.base_fields:
            export_parser.add_argument(f"--{name}", metavar="YYYY-MM-DD" if name in ("since", "until") else None)

    def handle(self, *args: Any, subcommand: str, **options: Any) -> None:
        if subcommand == "verify":
            path = options["checkpoint"]
            self.stdout.write(verification.verify_ledger(_read_checkpoint(path) if path else None))
        elif subcommand == "checkpoint":
            self.stdout.write(verification.create_checkpoint())
        else:
            self._export_ledger(options)

    def _export_ledger(self, options: dict[str, Any]) -> None:
        if not (form := LedgerFilterForm(options)).is_valid():
            raise InvalidInputError(form.error_summary)
        ledger.record_event(CONSOLE, LedgerAction.LEDGER_EXPORT, "ok", detail=options["format"])
        ledger_filter = replace(form.ledger_filter, all_rows=options["all_rows"])
        for chunk in export.iter_export_chunks(ledger_filter, export.EXPORT_FORMATS[options["format"]]):
            self.stdout.write(chunk, ending="")
