"""The apps' registrations for `lense doctor`, the Status page and /metrics. Paths are imported on first use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagnosticCheck:
    """`path` names `async def (caller) -> str`, which returns a status or raises a LenseError that names the fix."""

    slug: str
    label: str
    path: str
    makes_external_call: bool = False  # it makes a real call, which may cost money


CHECKS: dict[str, DiagnosticCheck] = {}
METRIC_COLLECTOR_PATHS: list[str] = []  # each names `def () -> Iterable[prometheus_client.Metric]`
URL_EXPLAINER_PATHS: list[str] = []  # each names `def (url) -> str`, which explains why `url` is allowed or blocked


def register_check(slug: str, label: str, path: str, *, makes_external_call: bool = False) -> None:
    CHECKS[slug] = DiagnosticCheck(slug, label, path, makes_external_call)
