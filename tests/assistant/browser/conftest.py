import pytest

from tests.assistant.browser.extension_clients import ScriptedPanel


@pytest.fixture
def panel(api):
    """A panel with a session, but with no stream until `listen()`."""
    scripted_panel = ScriptedPanel(api)
    yield scripted_panel
    scripted_panel.close()
