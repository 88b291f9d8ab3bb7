import pytest

from lense.config.registry import SETTINGS
from lense.config.store import load_config
from tests.lense.config import example
from tests.lense.config.example import CANARY, REMOTE

pytestmark = pytest.mark.usefixtures("section")


def test_putting_back_a_get_response_changes_nothing(create_api_client, admin, configure):
    original_values, api = configure(REMOTE).stored_values, create_api_client(admin)
    for prefix in {key.partition(".")[0] for key in SETTINGS}:
        values = api.get(f"/settings/{prefix}").json()
        assert api.put(f"/settings/{prefix}", json=values).json() == values
    assert load_config().stored_values == original_values


def test_secrets_are_write_only(create_api_client, admin):
    api = create_api_client(admin)
    response = api.put("/settings/demo", json={"provider": "Remote", "key": CANARY})
    assert response.json()["key"] == {"secret": "saved"}
    assert CANARY not in response.text + api.get("/settings/demo").text
    assert load_config()[example.KEY] == CANARY
    assert api.put("/settings/demo", json={"key": None}).json()["key"] == {"secret": "empty"}


@pytest.mark.parametrize(
    ("invalid_values", "reason"),
    [
        ({"count": 0}, "demo.count must be a whole number"),
        ({"cuont": 2}, "Did you mean demo.count?"),
        ({"key": {"value": CANARY}}, "demo.key must be text"),
    ],
)
def test_one_wrong_value_saves_nothing(create_api_client, admin, invalid_values, reason):
    response = create_api_client(admin).put("/settings/demo", json={"enabled": True, **invalid_values})
    assert (response.status_code, load_config().stored_values) == (422, {})
    assert reason in response.json()["detail"]


def test_settings_need_an_admin_and_the_scope(create_api_client, admin, user):
    for api, status in (
        (create_api_client(user), 403),
        (create_api_client(admin, ["chat"]), 403),
        (create_api_client(admin), 200),
    ):
        assert api.get("/settings/demo").status_code == status
        assert api.put("/settings/demo", json={"enabled": True}).status_code == status
        assert load_config()[example.ENABLED] == (status == 200)


@pytest.mark.parametrize("path", ["/settings/nothing", "/no/such/call"])
def test_an_unknown_endpoint_is_a_404_in_json(create_api_client, admin, path):
    response = create_api_client(admin).get(path)
    assert (response.status_code, response.json()["code"]) == (404, "not_found")
