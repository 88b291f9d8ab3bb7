"""Main content selection.

The element in which prose most outweighs links and boilerplate is the text of an article, a manual or a thread. If no
element dominates, the page is a listing, and everything except boilerplate is kept.
"""

from collections import Counter
from itertools import compress

from websearch.reading.blocks import (
    MAX_LABEL_LENGTH,
    ElementSpan,
    MarkdownBlock,
    PageOutline,
    PrefixSum,
    build_coverage_mask,
)
from websearch.reading.boilerplate import BoilerplateMasks, is_main_element

BOILERPLATE_PENALTY = 0.3  # per character of link text or boilerplate; prose scores 1
MIN_MAIN_TEXT_RATIO = 0.15  # a <main> with less of the page's text than this is mislabelled
MIN_CORE_SCORE_RATIO = 0.9  # the core is the smallest element with this much of the best score
MAX_LISTING_CORE_RATIO, MAX_LISTING_CORE_LENGTH = 0.4, 1000  # a core below both limits means a listing
MAX_ARTICLE_LINK_DENSITY = 0.25  # above this, the links are content
MAX_HEADLINE_DISTANCE = 25  # blocks
MIN_LEAD_LENGTH = 100
MAX_UI_LABEL_LENGTH = 60
MAX_CARD_LENGTH, MAX_CARD_TEXT_RATIO = 600, 0.3
NON_CONTAINER_TAGS = {"p", "pre", "ul", "ol", "dl", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6"}
SENTENCE_ENDS = tuple(".!?。！？।؟")


def select_main_content(
    outline: PageOutline, masks: BoilerplateMasks, *, title: str, is_article: bool
) -> list[MarkdownBlock]:
    blocks = outline.blocks
    if not blocks:
        return []
    text_length = PrefixSum(
        0 if is_masked else len(block.text) for block, is_masked in zip(blocks, masks.probable_mask, strict=True)
    )
    region = max(filter(is_main_element, outline.spans), key=text_length, default=None)
    if region is None or text_length(region) <= MIN_MAIN_TEXT_RATIO * text_length.total:
        region = outline.spans[-1]
    container, core = _find_content_containers(outline, masks, region)
    is_listing = text_length(core) < min(MAX_LISTING_CORE_RATIO * text_length(region), MAX_LISTING_CORE_LENGTH)
    if is_listing or masks.is_thread:
        keep_mask = _remove_repeated_labels(blocks, _build_span_mask(region if is_listing else container, masks))
    else:
        keep_mask = _build_article_mask(blocks, masks, region, container, core, title)
        selected = list(compress(blocks, keep_mask))
        link_length = sum(block.link_text_length for block in selected)
        if link_length < MAX_ARTICLE_LINK_DENSITY * sum(len(block.text) for block in selected):
            _remove_link_blocks(outline, keep_mask)
            if is_article:
                _remove_trailing_labels(blocks, keep_mask)
        else:
            keep_mask = _remove_repeated_labels(blocks, keep_mask)
    return _remove_duplicate_blocks(list(compress(blocks, keep_mask)))


def _build_span_mask(span: ElementSpan, masks: BoilerplateMasks) -> list[bool]:
    return [span.start <= index < span.end and not is_masked for index, is_masked in enumerate(masks.probable_mask)]


def _find_content_containers(
    outline: PageOutline, masks: BoilerplateMasks, region: ElementSpan
) -> tuple[ElementSpan, ElementSpan]:
    """Return the element with the highest score, and its core."""

    def score_block(block: MarkdownBlock, is_masked: bool) -> float:
        if is_masked:
            return 0 if masks.is_thread else -BOILERPLATE_PENALTY * min(len(block.text), MIN_LEAD_LENGTH)
        prose_length = len(block.text) - block.link_text_length if len(block.text) > MAX_LABEL_LENGTH else 0
        return prose_length - BOILERPLATE_PENALTY * block.link_text_length

    score = PrefixSum(map(score_block, outline.blocks, masks.probable_mask, strict=True))
    candidates = [
        span
        for span in outline.spans
        if region.contains_span(span)
        and span.element.tag not in NON_CONTAINER_TAGS
        and not (span.end - span.start == 1 and outline.blocks[span.start].type in ("table", "code"))
    ]
    container = max(candidates, key=score, default=region)
    if score(container) <= 0:
        return region, region
    min_score = MIN_CORE_SCORE_RATIO * score(container)
    cores = (span for span in candidates if container.contains_span(span) and score(span) >= min_score)
    return container, min(cores, key=lambda span: span.end - span.start, default=container)


def _build_article_mask(
    blocks: list[MarkdownBlock],
    masks: BoilerplateMasks,
    region: ElementSpan,
    container: ElementSpan,
    core: ElementSpan,
    title: str,
) -> list[bool]:
    """Select `core`, and any lead paragraph, table or last section next to it, without dates and buttons."""
    outer_indexes = (*range(region.start, core.start), *range(core.end, region.end))
    if all(
        masks.definite_mask[index] or not (masks.probable_mask[index] or blocks[index].is_link)
        for index in outer_indexes
    ):
        return _build_span_mask(region, masks)  # nothing but content and definite boilerplate
    keep_mask = _build_span_mask(core, masks)
    preceding_indexes = range(core.start, max(core.start - MAX_HEADLINE_DISTANCE, -1), -1)
    start = next((index for index in preceding_indexes if blocks[index].is_headline), container.start)
    for index in (*range(container.end - 1, core.end - 1, -1), *range(core.start - 1, start - 1, -1)):
        block = blocks[index]
        unlinked_length = len(block.text) - block.link_text_length
        if masks.probable_mask[index]:
            continue
        if block.is_headline:
            keep_mask[index] = block.text[:MAX_LABEL_LENGTH].casefold() not in title.casefold()
        elif block.type == "heading":
            keep_mask[index] = unlinked_length > MIN_LEAD_LENGTH or (
                index >= core.end and any(keep_mask[index + 1 : index + 2])
            )
        else:
            is_sentence = block.text.endswith(SENTENCE_ENDS) and not block.link_text_length
            keep_mask[index] = (
                unlinked_length > MIN_LEAD_LENGTH
                or block.type == "code"
                or (unlinked_length > MAX_LABEL_LENGTH and (is_sentence or block.type == "table"))
            )
    return keep_mask


def _remove_link_blocks(outline: PageOutline, keep_mask: list[bool]) -> None:
    """Clear `keep_mask` for teasers, bare links and their lead-ins."""
    blocks = outline.blocks
    text_length = PrefixSum(len(block.text) * is_kept for block, is_kept in zip(blocks, keep_mask, strict=True))
    teaser_mask = [block.type == "heading" and _is_outbound_link_heading(block) for block in blocks]
    teaser_count = PrefixSum(teaser_mask)
    section_count = PrefixSum(
        block.type == "heading" and not is_teaser for block, is_teaser in zip(blocks, teaser_mask, strict=True)
    )
    cards = (
        span
        for span in outline.spans
        if teaser_count(span) and not section_count(span) and text_length(span) < MAX_CARD_LENGTH
    )
    card_mask = build_coverage_mask((span for span in cards if span.end - span.start > 1), len(blocks))
    card_length = sum(
        len(block.text)
        for block, is_kept, is_card in zip(blocks, keep_mask, card_mask, strict=True)
        if is_kept and is_card
    )
    for index in reversed(range(len(blocks))):
        block = blocks[index]
        is_lead_in = block.type == "heading" or (len(block.text) < MAX_UI_LABEL_LENGTH and block.text.endswith(":"))
        if keep_mask[index] and (
            (card_mask[index] and card_length < MAX_CARD_TEXT_RATIO * text_length.total)
            or (block.type in ("text", "item") and block.is_link and not _is_statement(block))
            or (teaser_mask[index] and sum(teaser_mask[max(index - 1, 0) : index + 2]) > 1)
            or (is_lead_in and not block.is_headline and not any(keep_mask[index + 1 : index + 3]))
        ):
            keep_mask[index] = False


def _remove_trailing_labels(blocks: list[MarkdownBlock], keep_mask: list[bool]) -> None:
    """Clear `keep_mask` for labels after the last sentence, such as initials, tags and comment counts."""
    for index in reversed(list(compress(range(len(blocks)), keep_mask))[1:]):
        block = blocks[index]
        if (
            block.type not in ("text", "heading")
            or len(block.text) > MAX_UI_LABEL_LENGTH
            or block.text.endswith(SENTENCE_ENDS)
        ):
            return
        keep_mask[index] = False


def _is_statement(block: MarkdownBlock) -> bool:
    """Detect a sentence that is mostly link text, as in release notes. A teaser has no text outside its link."""
    return (
        len(block.text) > MAX_UI_LABEL_LENGTH
        and len(block.text) - block.link_text_length > 8
        and block.text.endswith(".")
    )


def _is_outbound_link_heading(heading: MarkdownBlock) -> bool:
    return heading.is_link and not heading.is_headline and any(target[:1] != "#" for _, target in heading.links)


def _remove_repeated_labels(blocks: list[MarkdownBlock], keep_mask: list[bool]) -> list[bool]:
    """Drop labels that every post or product repeats, such as "Reply". Text with digits, such as prices, is kept."""
    counts = Counter(block.text for block in compress(blocks, keep_mask) if block.type in ("text", "item"))
    labels = {text for text, count in counts.items() if count > 2 and len(text) < MAX_UI_LABEL_LENGTH}
    labels = {text for text in labels if not any(map(str.isdigit, text))}
    return [is_kept and block.text not in labels for block, is_kept in zip(blocks, keep_mask, strict=True)]


def _remove_duplicate_blocks(blocks: list[MarkdownBlock]) -> list[MarkdownBlock]:
    """Responsive pages often contain a paragraph twice, once for each screen size."""
    counts = Counter(block.text for block in blocks)
    seen = set()
    unique = []
    for block in blocks:
        is_second_copy = block.text in seen and counts[block.text] == 2
        if not (is_second_copy and len(block.text) > MAX_UI_LABEL_LENGTH and block.type != "code"):
            unique.append(block)
        seen.add(block.text)
    return unique
