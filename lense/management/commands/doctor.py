import asyncio
from argparse import ArgumentParser
from typing import Any

from lense.core.caller import CONSOLE
from lense.management.base import LenseCommand, terminate_process
from lense.operations.diagnostics import DiagnosticResult, explain_url_policy, run_diagnostic_check
from lense.operations.registry import CHECKS


class Command(LenseCommand):
    help = "Check each part of this install, and name the fix for each failure."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--address", metavar="URL", help="instead, explain why this URL is allowed or blocked")
        parser.add_argument("--no-calls", action="store_true", help="make no model call and no search")

    def handle(self, *, address: str | None, no_calls: bool, **options: Any) -> None:
        if address is not None:
            self.stdout.write(explain_url_policy(address))
        else:
            results = asyncio.run(self._run_all_checks(no_calls))
            terminate_process(0 if all(result.passed for result in results) else 1)

    async def _run_all_checks(self, no_calls: bool) -> list[DiagnosticResult]:
        checks = [check for check in CHECKS.values() if not (no_calls and check.makes_external_call)]
        width, results = max(len(check.label) for check in checks), []
        for task in [asyncio.create_task(run_diagnostic_check(check, CONSOLE)) for check in checks]:
            results.append(result := await task)
            self.stdout.write(f"{'ok  ' if result.passed else 'FAIL'}  {result.check.label:<{width}}  {result.text}")
        return results
