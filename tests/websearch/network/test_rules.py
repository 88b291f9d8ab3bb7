"""Checks that need no network: every host here is only data, and no connection is made."""

import json
import subprocess
import sys
from dataclasses import asdict
from ipaddress import IPv6Address, ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lense.core.errors import InvalidInputError
from websearch.errors import RequestRejectedError
from websearch.network.hosts import format_url_host
from websearch.network.ranges import find_special_range
from websearch.network.rules import Rules, parse_networks
from websearch.network.urls import parse_url

ALLOW_ALL_RULES = Rules(networks=("0.0.0.0/0", "::/0"))
SPECIAL_NETWORKS = [
    ip_network(network)
    for network in """
    0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24 198.18.0.0/15
    198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
    ::/3 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20 4000::/2 8000::/1
    """.split()  # noqa: SIM905
]


def get_rejection_message(host, rules=Rules()):  # noqa: B008
    try:
        url_host = host if isinstance(host, str) else format_url_host(str(host))
        rules.check_url(parse_url(f"http://{url_host}/"))
    except RequestRejectedError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("network", SPECIAL_NETWORKS, ids=str)
def test_each_special_range_is_rejected_to_its_edges_and_no_further(network):
    for number in (int(network[0]) - 1, int(network[0]), int(network[-1]), int(network[-1]) + 1):
        if 0 <= number < 2**network.max_prefixlen:
            ip = type(network[0])(number)
            assert bool(get_rejection_message(ip)) == any(
                ip in special_network for special_network in SPECIAL_NETWORKS
            ), ip


@given(st.ip_addresses(v=4))
def test_mapped_and_nat64_forms_are_judged_by_their_ipv4(ip):
    for prefix in ("::ffff:", "64:ff9b::"):
        assert bool(get_rejection_message(IPv6Address(f"{prefix}{ip}"))) == bool(get_rejection_message(ip))


@given(st.ip_addresses(v=4) | st.ip_addresses(network="2000::/3"))
def test_whatever_python_calls_private_is_rejected(ip):
    assert find_special_range(ip) or ip.is_global


@pytest.mark.parametrize(
    "host",
    [
        *("169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "192.0.0.192", "0xa9fea9fe"),
        *("[fd00:ec2::254]", "[::ffff:169.254.169.254]", "[64:ff9b::a9fe:a9fe]", "[2002:a9fe:a9fe::]"),
        *("Metadata.Google.Internal.", "0.0.0.0", "[::]", "224.0.0.1"),
    ],
)
def test_no_setting_opens_a_metadata_endpoint(host):
    assert "No setting" in get_rejection_message(host, ALLOW_ALL_RULES)


@pytest.mark.parametrize("host", ["10.1.2.3", "127.0.0.1", "[::1]", "[fd12::1]", "localhost", "wiki", "nas.local"])
def test_a_private_host_is_rejected_with_the_setting_that_allows_it(host):
    assert "web.networks" in get_rejection_message(host)
    assert get_rejection_message(host, ALLOW_ALL_RULES) == ""


def test_only_the_listed_networks_and_ports_are_opened():
    rules = Rules(networks=("127.0.0.2/31", "127.0.0.4/30"), ports=(8080,))

    assert [
        last_octet for last_octet in range(10) if not get_rejection_message(f"127.0.0.{last_octet}:8080", rules)
    ] == [2, 3, 4, 5, 6, 7]
    assert "web.ports" in get_rejection_message("127.0.0.2", rules)
    assert "web.ports" in get_rejection_message("example.org:8080")
    assert rules.is_in_allowed_networks(ip_address("::ffff:127.0.0.2"))


def test_networks_may_be_typed_loosely():
    assert parse_networks(["10.1.2.3/16, 10.2.0.9\nFD12::/64"]) == ("10.1.0.0/16", "10.2.0.9/32", "fd12::/64")
    with pytest.raises(InvalidInputError, match="'intranet' is not a network"):
        parse_networks("intranet")


def test_rules_survive_json():
    rules = Rules(("10.0.0.0/8",), (443,), "proxy:3128", ("example.org",), ("example.net",), ("[::1]:6379",), "ca.pem")

    assert Rules(**json.loads(json.dumps(asdict(rules)))) == rules


def test_validating_a_url_loads_no_http_library():
    script = "import sys, websearch.network.rules, websearch.network.proxy, websearch.rendering.browser"
    script += "; assert not {'httpx', 'playwright'} & set(sys.modules)"

    subprocess.run([sys.executable, "-c", script], check=True)
