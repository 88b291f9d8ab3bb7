from typing import Any

from ninja import Body, Router

from lense.config.registry import SETTINGS, Config, Setting, find_setting
from lense.config.store import load_config_async, save_settings
from lense.core import database
from lense.core.errors import NotFoundError
from lense.web.rest import ApiRequest, Bearer

router = Router(auth=Bearer("settings"), tags=["settings"])


def _get_settings_by_prefix(prefix: str) -> dict[str, Setting[Any]]:
    settings = {key.partition(".")[2]: setting for key, setting in SETTINGS.items() if key.partition(".")[0] == prefix}
    if not settings:
        prefixes = sorted({key.partition(".")[0] for key in SETTINGS})
        raise NotFoundError(f"There are no such settings. Choose one of {', '.join(prefixes)}.")
    return settings


def _serialize_settings(settings: dict[str, Setting[Any]], config: Config) -> dict[str, Any]:
    return {
        name: {"secret": config.get_secret_state(setting)} if setting.is_secret else config[setting]
        for name, setting in settings.items()
    }


def _is_placeholder(key: str, value: object) -> bool:
    return find_setting(key).is_secret and isinstance(value, dict) and list(value) == ["secret"]


@router.get("/settings/{prefix}", response=dict[str, Any])
async def get_settings(request: ApiRequest, prefix: str) -> dict[str, Any]:
    """The settings under a prefix such as `web` or `ai`. A secret reads as `{"secret": "saved|empty|lost"}`."""
    request.auth.require_admin()
    return _serialize_settings(_get_settings_by_prefix(prefix), await load_config_async())


@router.put("/settings/{prefix}", response=dict[str, Any])
async def put_settings(request: ApiRequest, prefix: str, values: Body[dict[str, Any]]) -> dict[str, Any]:
    """Changes all the settings named, or none. An empty secret removes it; one sent back as it was read is kept."""
    request.auth.require_admin()
    settings = _get_settings_by_prefix(prefix)
    values_by_key = {f"{prefix}.{name}": value for name, value in values.items()}
    changes = {key: value for key, value in values_by_key.items() if not _is_placeholder(key, value)}
    config = await database.run_in_writer_pool(save_settings, changes, caller=request.auth)
    return _serialize_settings(settings, config)
