"""The official MCP and OpenAI clients, configured for a running Lense."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

CANARY = "canaryword"
LEASE = f"The warehouse lease costs 900 euros a month. The warehouse door code is {CANARY}."


class Agent:
    """Opens a new connection for each call. `mode="legacy"` uses the older handshake."""

    def __init__(self, url, token, mode="auto"):
        self.url, self.token, self.mode = url, token, mode
        self.headers = {"Authorization": f"Bearer {token}"}

    @asynccontextmanager
    async def connect_session(self):
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        async with (
            httpx2.AsyncClient(headers=self.headers, timeout=60, verify=False, trust_env=False) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), mode=self.mode) as client,
        ):
            yield client

    def _run(self, action):
        async def run():
            async with self.connect_session() as client:
                return await action(client)

        with ThreadPoolExecutor(1) as executor:  # Playwright may have an event loop on this thread
            return executor.submit(asyncio.run, run()).result()

    @property
    def tools(self):
        return {tool.name: tool for tool in self._run(lambda client: client.list_tools()).tools}

    def _call_tool(self, name, arguments, *, expect_error):
        result = self._run(lambda client: client.call_tool(name, arguments))
        assert result.is_error == expect_error, result.content
        return result.content[0].text

    def call(self, name, /, **arguments):
        return self._call_tool(name, arguments, expect_error=False)

    def get_rejection(self, name, /, **arguments):
        return self._call_tool(name, arguments, expect_error=True)


def create_openai_client(url, token):
    import httpx2
    from openai import OpenAI

    http = httpx2.Client(verify=False, trust_env=False)
    return OpenAI(base_url=f"{url}/api/v1", api_key=token, max_retries=0, http_client=http)
