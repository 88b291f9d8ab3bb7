"""Probes for load balancers: `/health` for liveness, `/ready` for readiness."""

from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse

from lense.config.store import load_config_async
from lense.worker.rpc import WorkerUnavailableError, echo_text


async def check_liveness(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


async def check_readiness(request: HttpRequest) -> JsonResponse:
    try:
        await load_config_async()
        await echo_text("", timeout_seconds=3)
    except DatabaseError:
        return JsonResponse({"status": "unavailable", "part": "database"}, status=503)
    except WorkerUnavailableError:
        return JsonResponse({"status": "unavailable", "part": "worker"}, status=503)
    return JsonResponse({"status": "ok"})
