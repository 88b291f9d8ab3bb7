"""HTTP clients for admin-configured services: models and search providers. Pages use the SSRF-protected client.

They honour the proxy and CA environment variables, may reach private IP addresses, and never follow redirects.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from weakref import WeakKeyDictionary

import httpx

# One large httpx pool slows down sharply under load, so each caller has exclusive use of a pooled client.
MAX_IDLE_CLIENT_COUNT = 32
_idle_clients: list[httpx.Client] = []
_idle_clients_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, list[httpx.AsyncClient]] = WeakKeyDictionary()


@cache
def get_tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _build_client_options() -> dict[str, Any]:
    return {
        "verify": get_tls_context(),
        "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # clients are shared between users
        "headers": {"User-Agent": "Lense"},
        "limits": httpx.Limits(keepalive_expiry=30),
    }


@contextmanager
def acquire_service_client() -> Iterator[httpx.Client]:
    try:
        client = _idle_clients.pop()
    except IndexError:
        client = httpx.Client(**_build_client_options())
    try:
        yield client
    finally:
        if len(_idle_clients) < MAX_IDLE_CLIENT_COUNT:
            _idle_clients.append(client)
        else:
            client.close()


@asynccontextmanager
async def acquire_async_service_client() -> AsyncIterator[httpx.AsyncClient]:
    idle_clients = _idle_clients_by_loop.setdefault(asyncio.get_running_loop(), [])
    client = idle_clients.pop() if idle_clients else httpx.AsyncClient(**_build_client_options())
    try:
        yield client
    finally:
        if len(idle_clients) < MAX_IDLE_CLIENT_COUNT:
            idle_clients.append(client)
        else:
            await client.aclose()
