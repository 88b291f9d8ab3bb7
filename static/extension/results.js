// Reduces a page's snapshot to an action's result.

const MAX_ELEMENT_COUNT = 120;
const MAX_TEXT_LENGTH = 200_000;
const CONTEXT_LINE_COUNT = 2;

function truncateResult({ text, elements, ...rest }) {
  // Elements above the viewport are dropped first, so that scrolling reveals the rest.
  const retained = new Set([...elements].sort((a, b) => a.scrolledPast - b.scrolledPast).slice(0, MAX_ELEMENT_COUNT));
  const omittedCount = elements.length - retained.size;
  return {
    ...rest,
    ...(omittedCount && { more: `${omittedCount} more elements. Scroll, or use find.` }),
    text: text.slice(0, MAX_TEXT_LENGTH),
    elements: elements.filter((element) => retained.has(element)).map(({ scrolledPast, ...element }) => element),
  };
}

export function buildPageResult(tab, page, find = "") {
  const words = find.toLowerCase().split(/\s+/).filter(Boolean);
  const isMatch = (text) => words.some((word) => text.toLowerCase().includes(word));
  const lines = page.text.split("\n");
  const lineMatches = lines.map(isMatch);
  const elements = page.elements.filter((element) => isMatch(element.label) || /box$/.test(element.role));
  if (!lineMatches.includes(true) && !elements.some((element) => isMatch(element.label))) {
    return truncateResult({ tab, ...page, ...(find && { note: "Nothing matches, so this is the whole page." }) });
  }
  const contextLines = lines.filter((_, index) => lineMatches.slice(Math.max(0, index - CONTEXT_LINE_COUNT), index + CONTEXT_LINE_COUNT + 1).includes(true));
  return truncateResult({ tab, ...page, text: contextLines.join("\n"), elements });
}

export function buildChangeResult(tab, before, after) {
  const lines = new Set(before.text.split("\n"));
  const serializeElement = ({ scrolledPast, ...element }) => JSON.stringify(element);
  const previousElements = new Set(before.elements.map(serializeElement));
  const text = after.text.split("\n").filter((line) => !lines.has(line)).join("\n");
  const elements = after.elements.filter((element) => !previousElements.has(serializeElement(element)));
  const changed = text || elements.length ? "What follows is new." : after.text === before.text ? "Nothing." : "Part of the page went away.";
  return truncateResult({ tab, ...after, changed, text, elements });
}
