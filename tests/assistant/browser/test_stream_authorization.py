"""An open action stream, and a pending action, end with their user's or token's authorization."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User

from assistant.browser import action_delivery
from assistant.browser.models import BrowserSession
from lense.accounts import users
from lense.accounts.tokens import revoke_token
from lense.core.caller import CONSOLE, Caller
from tests.fixtures.chat import parse_server_events

TIMEOUT = 5  # shorter than the keep-alive interval, so a stream that stays open fails with ReadTimeout


def revoke_newest_token(user):
    revoke_token(user.tokens.latest("pk").pk, caller=Caller(user, "page"))


@pytest.mark.parametrize(
    "revoke_access",
    [
        pytest.param(revoke_newest_token, id="token revoked"),
        pytest.param(lambda user: users.set_user_active(user, False, caller=CONSOLE), id="user deactivated"),
        pytest.param(lambda user: users.delete_user(user, caller=CONSOLE), id="user deleted"),
    ],
)
@pytest.mark.parametrize("uses_session_token", [True, False])
def test_an_open_stream_ends_when_access_is_revoked(
    panel, api, create_api_client, user, revoke_access, uses_session_token
):
    client = api if uses_session_token else create_api_client(user)
    with client.stream("GET", panel.actions_path, timeout=TIMEOUT) as stream:
        lines = stream.iter_lines()
        next(lines)
        revoke_access(user)
        assert not any(lines)


def test_an_idle_stream_ends_after_a_deactivation_that_sent_no_event(panel, api, user, monkeypatch):
    monkeypatch.setattr(action_delivery, "KEEP_ALIVE_SECONDS", 0.02)
    monkeypatch.setattr(action_delivery, "AUTHORIZATION_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(action_delivery, "MAX_STREAM_SECONDS", 30)
    with api.stream("GET", panel.actions_path) as stream:
        lines = filter(None, stream.iter_lines())
        for _ in range(10):
            next(lines)
        User.objects.filter(pk=user.pk).update(is_active=False)
        assert len(list(lines)) < 100
    assert BrowserSession.objects.get().stream is None


def test_a_pending_action_is_cancelled_when_its_callers_token_is_revoked(panel, api, create_api_client, user):
    agent = create_api_client(user)
    with ThreadPoolExecutor(1) as executor, api.stream("GET", panel.actions_path, timeout=TIMEOUT) as stream:
        response = executor.submit(agent.post, f"/browser/sessions/{panel.id}/run", json={"tool": "read"})
        events = parse_server_events(stream)
        _, action = next(events)
        revoke_newest_token(user)
        assert next(events) == ("cancel", {"id": action["id"]})
        assert response.result().status_code == 403
