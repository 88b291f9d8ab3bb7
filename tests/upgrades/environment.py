"""What the fixture generator and the upgrade tests share: fake services, sample data and API clients."""

import json
import zipfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg

from tests.assistant.sample_pages import FILLER, OPENING, build_article
from tests.fakes.model import ScriptedModel
from tests.fakes.search import SearXNG
from tests.fakes.server import FakeResponse, Server
from tests.fixtures.chat import Chat
from tests.fixtures.installation import InstallationUnderTest
from tests.servers import PostgreSQL

RELEASED_COMMIT = "0f0c1d4"
FIXTURE_DIRECTORY = Path(__file__).parent / RELEASED_COMMIT
PASSWORD = "a long test password"
MODEL_API_KEY = "canary-model-key-0123456789"
PENDING_QUERY = "zanderfish migration survey"
DEFAULT_ANSWER = "There is nothing to add."
# By title. The byte order mark and line endings show whether an original file is unchanged.
DOCUMENTS = {
    "eels.txt": "\ufeffEels spawn in the Sargasso Sea.\r\n\r\nTheir larvae drift to Zürich's rivers.\r\n".encode(),
    "lease.md": b"# Lease\n\nThe warehouse rent is 4,200 euros a month, payable to canarylandlord.\n",
    "rota.txt": b"The lighthouse rota gives canarykeeper the night shift on Tuesdays.\n",
}

# The stored API key is bound to the stored base URL, so it is decrypted and saved again for the new one.
# This also runs on the released version, so it imports only from a module that both versions have.
_SAVE_SERVICE_SETTINGS = """
from lense.config.store import SETTINGS, Caller, load_config, save_settings
save_settings({changes!r} | {{"ai.api_key": load_config()[SETTINGS["ai.api_key"]]}}, caller=Caller(None, "cli"))
"""


class Environment(ExitStack):
    """An installation on `database`, "sqlite" or "postgresql", with a fake `model`, `search` provider and `site`."""

    def __init__(self, directory, database, **install_options):
        super().__init__()
        self.model, self.search = self.enter_context(ScriptedModel()), self.enter_context(SearXNG())
        page = FakeResponse(build_article("Harbour news", OPENING, FILLER))
        self.site = self.enter_context(Server(lambda request: page))
        self.search.results = [("Harbour news", f"{self.site.url}/news", "")]
        self.model.respond = lambda request: self.model.script.pop(0) if self.model.script else DEFAULT_ANSWER
        if database == "postgresql":
            self.postgresql = self.enter_context(PostgreSQL())
            install_options["LENSE_DATABASE_URL"] = self.postgresql.url
        self.installation = self.enter_context(InstallationUnderTest(directory, **install_options))
        self.data_directory = Path(self.installation.environment["LENSE_DATA_DIR"])

    def run_python(self, code):
        """Run `code` in `lense shell`, which imports every model, and return its output."""
        return self.installation.run_command("shell", "-v0", "-c", code).stdout.strip()

    def start_server(self):
        """Store this run's ports in the settings, then serve."""
        changes = self.model.build_settings() | {"web.searxng_url": self.search.url, "web.ports": [self.site.port]}
        self.run_python(_SAVE_SERVICE_SETTINGS.format(changes=changes))
        self.server = self.installation.start_server()

    def build_client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return self.enter_context(httpx.Client(base_url=f"{self.server.url}/api/v1", headers=headers, timeout=90))


class UpgradedEnvironment(Environment):
    """`manifest` is what the released version's API returned, and `clients` has an API client for each username."""

    def load_data_directory(self, source_database):
        with zipfile.ZipFile(FIXTURE_DIRECTORY / source_database / "data.zip") as archive:
            archive.extractall(self.data_directory)
        if source_database == "postgresql":
            with psycopg.connect(self.postgresql.url) as connection:
                connection.execute((FIXTURE_DIRECTORY / source_database / "database.sql").read_bytes())
        self.installation.run_command("user", "list")  # the first command migrates
        self._start(source_database)

    def restore_backup(self, source_database):
        self.installation.run_command("restore", str(FIXTURE_DIRECTORY / source_database / "backup.zip"))
        self._start(source_database)

    def _start(self, source_database):
        self.manifest = json.loads((FIXTURE_DIRECTORY / source_database / "manifest.json").read_bytes())
        self.start_server()
        self.clients = {username: self.build_client(token) for username, token in self.manifest["tokens"].items()}

    def get_chat(self, name):
        """Return the `Chat` that generate.py stored as `name`, to read or continue as its owner, "admin"."""
        chat = Chat.__new__(Chat)  # the constructor would create a new conversation
        chat.api, chat.id = self.clients["admin"], self.manifest["chats"][name]["id"]
        return chat
