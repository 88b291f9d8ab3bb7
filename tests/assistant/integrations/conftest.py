import pytest

from lense.accounts.tokens import create_token
from lense.core.caller import SCOPES
from tests.assistant.integrations.clients import LEASE, Agent, create_openai_client


@pytest.fixture
def create_agent(lense, user):
    return lambda *scopes, **options: Agent(lense.url, create_token(user, name="agent", scopes=scopes), **options)


@pytest.fixture
def client(lense, user):
    with create_openai_client(lense.url, create_token(user, name="app", scopes=SCOPES)) as api_client:
        yield api_client


@pytest.fixture
def lease(api):
    return api.post("/documents", files={"file": ("lease.txt", LEASE)}).raise_for_status().json()
