"""A section with one setting of each type, for a service that the tests run on loopback."""

from lense.config import field_types
from lense.config.registry import Probe, Setting, SettingsSection
from lense.config.store import load_config_async
from lense.core.errors import LenseError
from lense.core.http_clients import acquire_async_service_client

CANARY = "canary-7f3a9c"


def is_remote(config):
    return config[PROVIDER] == "remote"


async def probe_service(caller):
    config = await load_config_async()
    async with acquire_async_service_client() as client:
        response = await client.get(config[URL], headers={"X-Key": config[KEY]})
    if not response.is_success:
        raise LenseError("The service refused the key. Enter another.")
    return "The service answered."


ENABLED = Setting("demo.enabled", field_types.BooleanType(), False, "Use the service")
PROVIDER = Setting("demo.provider", field_types.ChoiceType({"local": "Local", "remote": "Remote"}), "local", "Provider")
URL = Setting("demo.url", field_types.ServiceUrlType(), "", "URL", is_visible=is_remote)
KEY = Setting("demo.key", field_types.SecretType(), "", "Key", is_visible=is_remote, bound_to=(PROVIDER, URL))
NAME = Setting(
    "demo.name",
    field_types.TextType(),
    "",
    "Nickname",
    get_notice=lambda config: "Long name." * (len(config[NAME]) > 9),
)
RETRY = Setting("demo.retry", field_types.BooleanType(), True, "Retry")
COUNT = Setting("demo.count", field_types.IntegerType(1, 5000), 4, "Count", group="Limits")
PORTS = Setting("demo.ports", field_types.ListType(int), [80, 443], "Ports", group="Limits")
PRICE = Setting("demo.price", field_types.MoneyType(), 0.0, "Price", group="Limits")
SECTION = SettingsSection(
    "demo",
    "Examples",
    "Demo",
    "A service.",
    [ENABLED, PROVIDER, URL, KEY, NAME, RETRY, COUNT, PORTS, PRICE],
    [Probe("Test the service", f"{__name__}.probe_service", is_remote)],
)
REMOTE = {"demo.provider": "remote", "demo.url": "http://127.0.0.1:9", "demo.key": CANARY}
