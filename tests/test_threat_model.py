import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
MODEL = yaml.safe_load((ROOT / "threat-model.yaml").read_text(encoding="utf-8"))
CONTROL_TESTS = MODEL["extensions"]["lense.example/tests"]


def get_symbolic_names(section):
    return {item["symbolic_name"] for item in MODEL[section]}


@pytest.mark.parametrize("control", sorted(get_symbolic_names("controls")))
def test_a_control_names_tests_that_exist(control):
    assert CONTROL_TESTS[control]
    for test_id in CONTROL_TESTS[control]:
        path, name = test_id.split("::")
        assert re.search(rf"def {name}\(", (ROOT / path).read_text(encoding="utf-8")), test_id


def test_every_threat_has_a_control_and_every_reference_resolves():
    assert set(CONTROL_TESTS) == get_symbolic_names("controls")
    assert {threat for control in MODEL["controls"] for threat in control["threats"]} == get_symbolic_names("threats")
    assert {threat for risk in MODEL["risks"] for threat in risk["threats"]} <= get_symbolic_names("threats")
    assert {threat["threat_persona"] for threat in MODEL["threats"]} <= get_symbolic_names("threat_personas")
    zone_members = [*MODEL["actors"], *MODEL["components"], *MODEL["data_stores"]]
    assert {item["trust_zone"] for item in zone_members} <= get_symbolic_names("trust_zones")
    for flow in MODEL["data_flows"]:
        for endpoint in (flow["source"], flow["destination"]):
            assert endpoint["object"] in get_symbolic_names(f"{endpoint['type']}s")
