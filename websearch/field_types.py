"""Field types of the web.* settings. The network package is imported lazily, to keep start-up fast."""

import re

from lense.config.field_types import ServiceUrlType, TextType
from lense.core.errors import InvalidInputError


class LanguageCodeType(TextType):
    def parse_value(self, value: object) -> str:
        if code := re.fullmatch(r"([a-z]{2,3})(?:[-_]\w+)?|", super().parse_value(value).lower()):
            return code[1] or ""
        raise InvalidInputError("must be a language code, such as en or de")


class CountryCodeType(TextType):
    def parse_value(self, value: object) -> str:
        if re.fullmatch(r"([A-Z]{2})?", code := super().parse_value(value).upper()):
            return "GB" if code == "UK" else code
        raise InvalidInputError("must be a two-letter country code, such as GB or DE")


class ProxyUrlType(TextType):
    def parse_value(self, value: object) -> str:
        text = super().parse_value(value)
        if "@" in text:
            raise InvalidInputError(
                "cannot hold a user name or password; put those in web.proxy_login, which is encrypted"
            )
        return ServiceUrlType(("http",)).parse_value(text if "://" in text or not text else f"http://{text}")


def parse_domain_entry(text: str) -> str:
    from websearch.network.domains import parse_domain

    return parse_domain(text)


def parse_network_entry(text: str) -> str:
    from websearch.network.rules import parse_networks

    return parse_networks([text])[0]
