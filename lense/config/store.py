"""Loading and saving settings. Nothing is cached, so a change by any process applies immediately."""

import json
from collections.abc import Mapping

from django.db import connection, transaction
from django.dispatch import Signal

from lense.config.models import StoredSetting
from lense.config.registry import SETTINGS, Config
from lense.core import database
from lense.core.caller import Caller
from lense.core.models import Installation

# Sent inside the transaction with `caller` and `keys`, so a failing receiver rolls the change back.
settings_changed = Signal()


def load_config() -> Config:
    with connection.cursor() as cursor:  # runs several times per answer, and ORM overhead exceeds the query
        cursor.execute('SELECT "key", "json" FROM lense_storedsetting')
        return Config({key: json.loads(value) for key, value in cursor.fetchall()})


async def load_config_async() -> Config:
    return await database.run_in_reader_pool(load_config)


@transaction.atomic
def save_settings(changes: Mapping[str, object], *, caller: Caller) -> Config:
    """Save `changes` atomically. A secret is discarded when a setting in its `bound_to` changes."""
    Installation.acquire_lock()
    old_config = load_config()
    new_config = old_config.apply_changes(changes)
    changed_keys = [
        key
        for key, setting in SETTINGS.items()
        if old_config.stored_values.get(key, setting.default) != new_config.stored_values.get(key, setting.default)
    ]
    for key in changed_keys:
        if key in new_config.stored_values:
            StoredSetting.objects.update_or_create(
                key=key, defaults={"json": json.dumps(new_config.stored_values[key])}
            )
        else:
            StoredSetting.objects.filter(key=key).delete()
    if changed_keys:
        settings_changed.send(Config, caller=caller, keys=changed_keys)
    return new_config
