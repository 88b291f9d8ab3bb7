"""IP addresses that are not the public web, after IANA's special-purpose registries.

The table is explicit because `is_global` differs between Python versions, and calls multicast and NAT64 forms global.
"""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_network

from websearch.network.hosts import IPAddress


@dataclass(frozen=True)
class SpecialIpRange:
    description: str
    networks: str
    can_be_allowed: bool = True


# The first match applies, so the ranges that no setting can allow come first.
_SPECIAL_RANGES = (
    SpecialIpRange(
        "a cloud platform's metadata endpoint",
        "169.254.169.254 168.63.129.16 100.100.100.200 192.0.0.192 "
        "fd00:ec2::/32 fd20:ce::254 fd00:42::42 fd00:c1::a9fe:a9fe fd00:a9fe:a9fe::1",
        can_be_allowed=False,
    ),
    SpecialIpRange(
        "a link-local address, where clouds keep credentials", "169.254.0.0/16 fe80::/10", can_be_allowed=False
    ),
    SpecialIpRange("an unspecified address", "0.0.0.0/8 ::", can_be_allowed=False),
    SpecialIpRange("a multicast or broadcast address", "224.0.0.0/4 255.255.255.255 ff00::/8", can_be_allowed=False),
    SpecialIpRange("a loopback address", "127.0.0.0/8 ::1"),
    SpecialIpRange(  # IPv4-compatible, SIIT, local NAT64, Teredo and 6to4: each embeds an IPv4 address
        "a tunnelled address", "::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 2002::/16", can_be_allowed=False
    ),
    SpecialIpRange("a private address", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 fc00::/7 fec0::/10"),
    SpecialIpRange("a carrier's or VPN's shared address", "100.64.0.0/10"),
    SpecialIpRange(
        "an address kept for examples", "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20"
    ),
    SpecialIpRange("an address kept for benchmarks, which some VPNs hand out", "198.18.0.0/15"),
    SpecialIpRange(
        "a reserved address",
        "192.0.0.0/24 192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.175.48.0/24 240.0.0.0/4 "
        "2001::/23 2620:4f:8000::/48 ::/3 4000::/2 8000::/1",  # the last three: all IPv6 outside 2000::/3
    ),
)
_NETWORK_RANGE_PAIRS = [(ip_network(network), entry) for entry in _SPECIAL_RANGES for network in entry.networks.split()]
_NAT64 = IPv6Network("64:ff9b::/96")


def unwrap_embedded_ipv4(ip: IPAddress) -> IPAddress:
    """Return the IPv4 address embedded in a mapped or NAT64 `ip`, and any other `ip` unchanged."""
    if isinstance(ip, IPv6Address) and (ip.ipv4_mapped is not None or ip in _NAT64):
        return IPv4Address(ip.packed[-4:])
    return ip


def find_special_range(ip: IPAddress) -> SpecialIpRange | None:
    """Return None for a public IP address."""
    ip = unwrap_embedded_ipv4(ip)
    return next((entry for network, entry in _NETWORK_RANGE_PAIRS if ip in network), None)
