"""Regenerates the upgrade fixtures by running the released version against fake services.

    git clone . ../released && git -C ../released checkout 0f0c1d4
    uv venv ../released/.venv && uv pip install --python ../released/.venv -e "../released[postgres]"
    uv run --extra test python -m tests.upgrades.generate ../released

It needs PostgreSQL's programs. For each database it writes the data directory, a backup, and a manifest of what the
API returned; for PostgreSQL, an SQL dump too. The keys and tokens in them belong to these fixtures only.

So that the fixtures never go stale, ledger retention is off and the pending approval expires in the year 2999.
That date is the only stored value that the released version would not have written itself.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path

from tests.assistant.sample_pages import OPENING, PASTED
from tests.executables import require_program
from tests.fakes.model import Say, build_call
from tests.fixtures.chat import Chat
from tests.servers import wait_until
from tests.upgrades.environment import (
    DOCUMENTS,
    FIXTURE_DIRECTORY,
    MODEL_API_KEY,
    PASSWORD,
    PENDING_QUERY,
    RELEASED_COMMIT,
    Environment,
)

SETTINGS = {
    "web.enabled": True,
    "web.provider": "searxng",
    "web.networks": ["127.0.0.1/32"],
    "web.brave_key": "canary-search-key-0123456789",
    "api.requests_per_minute": 0,
    "activity.keep_days": 0,
}
# This runs on the released version, so it uses that version's names.
ADD_GROUP = """
from lense.accounts.caller import CONSOLE
from lense.accounts.people import change_person, find_person
for username, role in (("admin", "admin"), ("colleague", "member")):
    change_person(find_person(username), role=role, groups=["Crew"], caller=CONSOLE)
"""
POSTPONE_EXPIRY = "Approval.objects.filter(state='pending').update(expires='2999-01-01T00:00:00Z')"


def upload_document(client, title, **fields):
    return client.post("/documents", files={"file": (title, DOCUMENTS[title])}, data=fields).raise_for_status().json()


def create_chats(environment, client, documents):
    """Return the chats by name, and the ids of the messages that an edit hid."""
    chats = {}

    def ask_question(name, text, *replies, status="done", **options):
        if name not in chats:
            chats[name] = Chat(client)
        environment.model.script = list(replies)
        answer = chats[name].ask_question(text, **options)
        assert (answer["status"], environment.model.script) == (status, []), answer
        return answer

    def assert_cites(answer, text):
        assert any(source["cited"] and text in source["passage"] for source in answer["sources"]), answer

    assert_cites(ask_question("web", "When did the harbour bridge open?", f"{OPENING[:-1]} [1].", web="always"), "May")

    ask_question("never_then_auto", "Is canarydiagnosis hereditary?", "It can be.", web="never")
    ask_question("never_then_auto", "What about treatment?", "Ask a doctor.", web="auto")

    ask_question("long_question", f"Summarise this. {PASTED}", "The board chose a code name.")

    rent = "The warehouse rent is 4,200 euros a month [1]."
    assert_cites(ask_question("attachment", "Summarise this", rent, attachments=[documents["lease.md"]["id"]]), "rent")

    question, cited_answer = "Where do eels spawn in the Sargasso Sea?", "Eels spawn in the Sargasso Sea [1]."
    for name in ("cited_document", "uncited_follow_up", "stopped_answer"):
        assert_cites(ask_question(name, question, cited_answer), "Sargasso")
    follow_up = ask_question("uncited_follow_up", "Say that more briefly", "In the Sargasso Sea.")
    assert not any(source["cited"] for source in follow_up["sources"])

    environment.model.script = [Say("As I said, the Sargasso Sea is where", hold=threading.Event())]
    events = chats["stopped_answer"].stream_events("Say that at length")
    answer_id = next(events)[1]["id"]
    wait_until(lambda: client.get(f"/messages/{answer_id}").json()["text"].endswith("where"))
    assert client.post(f"/messages/{answer_id}/stop").json()["status"] == "stopped"
    events.close()

    shift = "The night shift on Tuesdays goes to canarykeeper [1]."
    assert_cites(ask_question("shared_document", "Who has the night shift in the lighthouse rota?", shift), "rota")

    ask_question("edited_question", "Is canarypassword a strong password?", "No.")
    hidden_ids = [message["id"] for message in chats["edited_question"].messages]
    ask_question("edited_question", "What makes a password strong?", "Its length.", replaces=hidden_ids[0])

    ask_question("renamed", "Suggest a name for a boat", "Petrel.")
    client.patch(f"/chats/{chats['renamed'].id}", json={"title": "Boat names"}).raise_for_status()

    ask_question("pending_approval", question, build_call("web_search", query=PENDING_QUERY), status="waiting")
    return chats, hidden_ids


def populate_installation(environment):
    """Return the manifest."""
    installation, tokens = environment.installation, {}
    for username in ("admin", "colleague", "departed"):
        role_options = ["--admin"] if username == "admin" else []
        installation.run_command("user", "add", username, "--password-stdin", *role_options, stdin=PASSWORD)
        tokens[username] = installation.run_command("token", username).stdout.strip()
    environment.run_python(ADD_GROUP)
    for key, value in (SETTINGS | environment.model.build_settings() | {"ai.api_key": MODEL_API_KEY}).items():
        installation.run_command("config", "set", key, json.dumps(value))
    environment.start_server()
    admin, colleague, departed = map(environment.build_client, tokens.values())

    admin.post("/namespaces", json={"name": "Crew files", "group": "Crew"}).raise_for_status()
    documents = {
        "eels.txt": upload_document(admin, "eels.txt"),
        "lease.md": upload_document(admin, "lease.md"),
        "rota.txt": upload_document(colleague, "rota.txt", namespace="Crew files"),
    }
    chats, hidden_ids = create_chats(environment, admin, documents)
    environment.run_python(POSTPONE_EXPIRY)

    assert Chat(departed).ask_question("When did the harbour bridge open?", web="always")["status"] == "done"
    deleted_user_id = int(environment.run_python("print(User.objects.get(username='departed').pk)"))
    installation.run_command("user", "remove", "departed")

    def get_json(path):
        return admin.get(path).raise_for_status().json()

    return {
        "deleted_user": {"id": deleted_user_id, "token": tokens.pop("departed")},
        "tokens": tokens,
        "ledger_checkpoint": json.loads(installation.run_command("ledger", "checkpoint").stdout),
        "namespaces": get_json("/namespaces")["items"],
        "documents": documents,
        "chats": {name: get_json(f"/chats/{chat.id}") for name, chat in chats.items()},
        "hidden_messages": [get_json(f"/messages/{message_id}") for message_id in hidden_ids],
    }


def dump_postgresql(url):
    """Return plain SQL without comments, psql's commands, or the settings that depend on the server's version."""
    command = [require_program("pg_dump"), "--no-owner", "--no-privileges", "--rows-per-insert=1000", url]
    dump = subprocess.run(command, check=True, capture_output=True).stdout
    return re.sub(rb"(?m)^(--.*|\\(un)?restrict .*|SET (?!client_encoding)\w+ = .*;)\n+", b"", dump).strip() + b"\n"


def write_fixture(released_directory, database):
    options = {"command": [str(released_directory / ".venv/bin/lense")], "PYTHONDONTWRITEBYTECODE": "1"}
    with tempfile.TemporaryDirectory() as directory, Environment(directory, database, **options) as environment:
        output_directory = Path(directory, "output")
        output_directory.mkdir()
        manifest = populate_installation(environment)
        (output_directory / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
        environment.installation.run_command("backup", str(output_directory / "backup.zip"))
        environment.server.terminate()
        environment.server.wait()
        with zipfile.ZipFile(output_directory / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(environment.data_directory.iterdir()):
                archive.write(path, path.name)
        if database == "postgresql":
            (output_directory / "database.sql").write_bytes(dump_postgresql(environment.postgresql.url))
        shutil.copytree(output_directory, FIXTURE_DIRECTORY / database, dirs_exist_ok=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("released_directory", type=Path, help=f"a clone at {RELEASED_COMMIT}, installed in its .venv")
    released_directory = parser.parse_args().released_directory.resolve()
    commit = subprocess.check_output(["git", "-C", released_directory, "rev-parse", "HEAD"], text=True).strip()
    if not commit.startswith(RELEASED_COMMIT):
        parser.error(f"{released_directory} is at commit {commit}, expected {RELEASED_COMMIT}")
    for database in ("sqlite", "postgresql"):
        write_fixture(released_directory, database)


if __name__ == "__main__":
    main()
