import pytest

from lense.config import registry
from tests.lense.config import example


@pytest.fixture
def section(monkeypatch):
    monkeypatch.setitem(registry.SECTIONS, example.SECTION.slug, example.SECTION)
    for setting in example.SECTION.settings:
        monkeypatch.setitem(registry.SETTINGS, setting.key, setting)
