"""The diagnostic checks of the `lense` app."""

import asyncio
import shutil
import ssl
import time
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx
from django.conf import settings
from django.db import DatabaseError, connection

from lense.config.registry import SETTINGS
from lense.config.store import load_config_async
from lense.core import database
from lense.core.caller import Caller
from lense.core.errors import LenseError
from lense.core.http_clients import acquire_async_service_client
from lense.worker.rpc import WorkerUnavailableError, echo_text

MIN_FREE_BYTES = 200 * 2**20
TIMEOUT_SECONDS = 5


def _get_database_version() -> str:
    return f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"


async def check_database(caller: Caller) -> str:
    try:
        await load_config_async()
        version = await database.run_in_reader_pool(_get_database_version)
    except DatabaseError:
        raise LenseError("The database is not answering. Check that it runs, and LENSE_DATABASE_URL.") from None
    if settings.REDIS_URL and database.IS_SQLITE:
        return f"{version} answers. To use more than one machine, set LENSE_DATABASE_URL."
    return f"{version} answers."


async def check_disk(caller: Caller) -> str:
    free_bytes = shutil.disk_usage(settings.DATA_DIR).free
    if free_bytes < MIN_FREE_BYTES:
        raise LenseError(
            f"{settings.DATA_DIR} has only {free_bytes // 2**20} MB free. Free some, or move LENSE_DATA_DIR."
        )
    return f"{free_bytes / 2**30:,.1f} GB is free for {settings.DATA_DIR}."


async def check_keys(caller: Caller) -> str:
    config = await load_config_async()
    if keys := [key for key, setting in SETTINGS.items() if setting.is_secret and config.is_undecryptable(setting)]:
        raise LenseError(
            f"Cannot decrypt {', '.join(keys)}. Restore the encryption key, sealing.key, or re-enter them."
        )
    return "Every stored secret can be decrypted."


async def check_broker(caller: Caller) -> str:
    if not settings.REDIS_URL:
        return "In memory, as there is one process."
    from redis import RedisError
    from redis.asyncio import Redis

    try:
        async with Redis.from_url(settings.REDIS_URL, socket_connect_timeout=TIMEOUT_SECONDS) as redis:
            await redis.ping()
    except RedisError as error:
        raise LenseError(
            f"Redis is not answering ({type(error).__name__}). Start it, or fix LENSE_REDIS_URL."
        ) from None
    return "Redis answers."


async def check_worker(caller: Caller) -> str:
    start_time = time.monotonic()
    try:
        await echo_text("", timeout_seconds=TIMEOUT_SECONDS)
    except WorkerUnavailableError:
        raise LenseError("No worker took a task. Start `lense worker` with the same LENSE_REDIS_URL.") from None
    return f"A task came back in {(time.monotonic() - start_time) * 1000:,.0f} ms."


async def is_listening(url: str) -> bool:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    default_port = 443 if parts.scheme == "https" else 80
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            _, writer = await asyncio.open_connection(parts.hostname, parts.port or default_port)
    except OSError, ValueError:
        return False
    writer.close()
    return True


async def check_proxy(caller: Caller) -> str:
    proxies = {f"{name.upper()}_PROXY": url for name, url in getproxies().items() if name in ("http", "https", "all")}
    for variable, url in proxies.items():
        if not await is_listening(url):
            raise LenseError(f"Nothing answers at the proxy in {variable}. Fix or unset that variable.")
    return f"The proxy in {' and '.join(proxies)} answers." if proxies else "None is set, so calls go out directly."


async def check_certificates(caller: Caller) -> str:
    try:
        await asyncio.to_thread(httpx.create_ssl_context)
    except OSError, ssl.SSLError:
        raise LenseError("SSL_CERT_FILE does not name a readable PEM file. Fix or unset that variable.") from None
    return "The trusted authorities load. To add your own, set SSL_CERT_FILE."


async def check_public_address(caller: Caller) -> str:
    if not settings.PUBLIC_URL:
        return "LENSE_URL is not set, so Lense answers only at the IP address that it listens on."
    try:
        async with acquire_async_service_client() as client:
            response = await client.get(f"{settings.PUBLIC_URL}/health", timeout=TIMEOUT_SECONDS)
    except httpx.HTTPError as error:
        if "CERTIFICATE" in str(error):
            advice = "Renew it, or add its authority with SSL_CERT_FILE."
            raise LenseError(f"The certificate of {settings.PUBLIC_URL} is not trusted. {advice}") from None
        advice = "Start Lense and its proxy, or fix LENSE_URL."
        raise LenseError(f"Nothing answers at {settings.PUBLIC_URL}. {advice}") from None
    if response.status_code != 200 or '"status": "ok"' not in response.text[:100]:
        raise LenseError(
            f"{settings.PUBLIC_URL}/health returned HTTP {response.status_code}, and not Lense's response."
            " Have the proxy pass that path and the Host header to Lense, or fix LENSE_URL."
        )
    return f"Lense answers at {settings.PUBLIC_URL}."
