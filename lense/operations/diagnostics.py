"""Runs the registered checks."""

import logging
from dataclasses import dataclass

from django.utils.module_loading import import_string

from lense.core.caller import Caller
from lense.core.errors import LenseError
from lense.operations.registry import URL_EXPLAINER_PATHS, DiagnosticCheck

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiagnosticResult:
    check: DiagnosticCheck
    passed: bool
    text: str


async def run_diagnostic_check(check: DiagnosticCheck, caller: Caller) -> DiagnosticResult:
    try:
        return DiagnosticResult(check, True, await import_string(check.path)(caller))
    except LenseError as error:
        return DiagnosticResult(check, False, str(error))
    except Exception as error:
        logger.exception("The check %s could not run.", check.slug)
        message = f"The check could not run ({type(error).__name__}). Fix the other failures first."
        return DiagnosticResult(check, False, message)


def explain_url_policy(url: str) -> str:
    return " ".join(import_string(path)(url) for path in URL_EXPLAINER_PATHS)
