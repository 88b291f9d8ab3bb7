import pytest
from hypothesis import given
from hypothesis import strategies as st

from lense.config.forms import SettingsForm
from lense.config.registry import Config
from tests.lense.config.example import REMOTE, SECTION

pytestmark = pytest.mark.usefixtures("section")

VALUES = st.fixed_dictionaries(
    {
        "demo.enabled": st.booleans(),
        "demo.retry": st.booleans(),
        "demo.name": st.text().filter(str.isprintable),
        "demo.count": st.integers(1, 5000),
        "demo.ports": st.lists(st.integers(1, 65535)),
        "demo.price": st.floats(0, 10**9),
    }
)


def render_fields(config):
    return SettingsForm(SECTION.settings, config, {}).build_fields()


def build_post_data(edited, rendered):
    values = {
        field.setting.key: field.text for field in edited if field.text or field.setting.field_type.widget != "switch"
    }
    originals = {f"was:{field.setting.key}": field.original for field in rendered}
    return {name: text.replace("\n", "\r\n") for name, text in (values | originals).items()}


@given(VALUES, VALUES)
def test_an_untouched_form_changes_nothing_whatever_was_saved_since(rendered_values, stored_values):
    fields = render_fields(Config({}).apply_changes(rendered_values))
    form = SettingsForm(SECTION.settings, Config({}).apply_changes(stored_values), build_post_data(fields, fields))
    assert form.changes == {}


@given(VALUES, VALUES)
def test_any_value_survives_a_form_round_trip(before, after):
    saved_config, expected_config = Config({}).apply_changes(before), Config({}).apply_changes(after)
    form = SettingsForm(
        SECTION.settings, saved_config, build_post_data(render_fields(expected_config), render_fields(saved_config))
    )
    assert saved_config.apply_changes(form.changes) == expected_config


@given(st.dictionaries(st.sampled_from([setting.key for setting in SECTION.settings]), st.text()))
def test_any_input_either_has_an_error_or_can_be_saved(edited):
    saved_config = Config({}).apply_changes(REMOTE)
    form = SettingsForm(SECTION.settings, saved_config, edited)
    accepted = {key: text for key, text in form.changes.items() if key not in form.errors}
    assert saved_config.apply_changes(accepted).stored_values.keys() >= accepted.keys() - {"demo.key"}
