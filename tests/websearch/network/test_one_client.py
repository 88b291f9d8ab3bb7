import ast
from pathlib import Path

ROOT = Path(__file__).parents[3]
HTTP_CLIENT_MODULES = (
    "httpx",
    "httpcore",
    "requests",
    "urllib3",
    "urllib.request",
    "http.client",
    "aiohttp",
    "primp",
    "ddgs",
)
# Search providers connect only to the origins that an admin chose, never to a page's URL.
EXEMPT_DIRECTORIES = ("websearch/network/", "websearch/providers/")


def iterate_imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_only_network_and_providers_import_an_http_client():
    client_paths = {
        path.relative_to(ROOT).as_posix()
        for package in ("websearch", "assistant", "activity")
        for path in (ROOT / package).rglob("*.py")
        if any(name.startswith(HTTP_CLIENT_MODULES) for name in iterate_imported_names(path))
    }

    assert "websearch/network/transport.py" in client_paths
    assert {path for path in client_paths if not path.startswith(EXEMPT_DIRECTORIES)} == set()
    for directory in EXEMPT_DIRECTORIES:
        assert any(path.startswith(directory) for path in client_paths), f"{directory} needs no exemption"
