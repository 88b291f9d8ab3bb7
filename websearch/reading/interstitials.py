"""Detection of interstitials: bot challenges, login pages, error pages and JavaScript-only pages.

Only a short page with a matching title or sentence qualifies, so an article about captchas or errors is accepted.
"""

import re
from dataclasses import dataclass

from lxml import etree
from lxml.html import HtmlElement

from websearch.errors import ReadFailed
from websearch.reading import interstitial_patterns

MAX_INTERSTITIAL_LENGTH = 1200
SHORT_TEXT_LENGTH = 400
HAS_INPUT_FIELDS = etree.XPath("boolean(//textarea | //input[not(@type='hidden' or @type='submit')])")
HEADING_WITH_NUMBER = re.compile(r"\A#.*\n\n[^©]*\d")  # opening hours, a price
SENTENCE_END = re.compile(r"\w{2}[.!?。！？।؟]")


@dataclass(frozen=True)
class InterstitialSignals:
    """Properties to record before scripts and forms are removed from the tree."""

    has_scripts: bool
    has_only_captcha: bool  # a captcha with no input field, unlike a contact form

    @classmethod
    def extract_from_tree(cls, tree: HtmlElement) -> InterstitialSignals:
        return cls(
            has_scripts=any("json" not in script.get("type", "") for script in tree.iter("script")),
            has_only_captcha=tree.find(".//div[@data-sitekey]") is not None and not HAS_INPUT_FIELDS(tree),
        )


def reject_interstitial(text: str, *, titles: list[str], signals: InterstitialSignals, tree: HtmlElement) -> None:
    """Raise ReadFailed if `text`, the main content, is an interstitial. `titles` are the title and the top heading.

    `tree` must have only visible elements: many applications hide a login form in every page, for password managers.
    """
    if len(text) > MAX_INTERSTITIAL_LENGTH:
        return
    is_short = len(text) < SHORT_TEXT_LENGTH

    def matches_title(pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(title) for title in titles)

    def matches_text(pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(text))

    def matches_interstitial(title_pattern: re.Pattern[str], text_pattern: re.Pattern[str]) -> bool:
        matches = matches_title(title_pattern), matches_text(text_pattern)
        return any(matches) if is_short else all(matches)

    is_challenge = matches_interstitial(interstitial_patterns.CHALLENGE_TITLE, interstitial_patterns.CHALLENGE_TEXT)
    if is_challenge or (is_short and signals.has_only_captcha):
        raise ReadFailed("The site asked for a human check or blocked Lense. Open it in your browser.", "blocked")
    has_password_field = any(field.get("type", "").lower() == "password" for field in tree.iter("input"))
    is_login_form = has_password_field and (
        matches_title(interstitial_patterns.LOGIN_TITLE)
        or matches_text(interstitial_patterns.LOGIN_TEXT)
        or (is_short and not matches_text(SENTENCE_END))
    )
    if is_login_form or matches_interstitial(interstitial_patterns.LOGIN_TITLE, interstitial_patterns.LOGIN_TEXT):
        raise ReadFailed("The page is behind a login. Open it in your browser.", "blocked")
    if matches_interstitial(interstitial_patterns.ERROR_TITLE, interstitial_patterns.ERROR_TEXT):
        raise ReadFailed("The site sent an error page instead. The URL may be out of date.", "error_page")
    has_sentence = (
        len(text) > 80 or len(text.split()) > 5 or matches_text(SENTENCE_END) or matches_text(HEADING_WITH_NUMBER)
    )
    requires_javascript = is_short and matches_text(interstitial_patterns.JAVASCRIPT_REQUIRED_TEXT)
    if not re.search(r"\w", text) or (signals.has_scripts and (requires_javascript or not has_sentence)):
        cause = " It is probably rendered by JavaScript." if signals.has_scripts else ""
        raise ReadFailed(f"The page has almost no text.{cause}", "empty")
