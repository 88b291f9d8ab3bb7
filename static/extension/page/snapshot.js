// A snapshot of the page's visible text and elements, including same-origin frames and open shadow roots.

(() => {
  const { collapseWhitespace, getRole, getLabel, isSecret, getValue, getRef } = lensePage;
  const MAX_TEXT_LENGTH = 2_000_000;
  const MAX_ELEMENT_COUNT = 5000;
  const MAX_OPTION_COUNT = 30;
  const MAX_VALUE_LENGTH = 200;
  const NON_TEXT_SELECTOR = "script, style, noscript, template, input, textarea, select, object, video, audio, canvas";

  function getChildNodes(element) {
    if (element.matches("iframe, frame")) return element.contentDocument?.body ? [element.contentDocument.body] : [];
    if (element.localName === "slot") return element.assignedNodes({ flatten: true });
    if (element.matches("details:not([open])")) return element.querySelectorAll(":scope > summary");
    return (element.shadowRoot ?? element).childNodes;
  }

  function summarizeElement(element, role) {
    const checked = element.checked ?? element.getAttribute("aria-checked") === "true";
    return {
      ref: getRef(element),
      role,
      label: getLabel(element),
      value: getValue(element)?.slice(0, MAX_VALUE_LENGTH) || undefined,
      options: element.localName === "select" && !isSecret(element) ? [...element.options].slice(0, MAX_OPTION_COUNT).map((option) => collapseWhitespace(option.text)).join(" | ") : undefined,
      secret: isSecret(element) || undefined,
      checked: checked || undefined,
      disabled: element.matches(":disabled") || undefined,
      scrolledPast: element.getBoundingClientRect().bottom < 0,
    };
  }

  function isHidden(element, style) {
    if (style.display === "none") return true;
    // Styled checkboxes make the real input transparent, and it must stay usable.
    return (style.opacity === "0" && element.localName !== "input") || (style.overflow === "hidden" && (style.height === "0px" || style.width === "0px"));
  }

  lensePage.takeSnapshot = () => {
    const textParts = [];
    const elements = [];
    let length = 0;

    function visitElement(element) {
      const style = getComputedStyle(element);
      if (isHidden(element, style) || length > MAX_TEXT_LENGTH) return;
      const isVisible = style.visibility === "visible";
      const role = isVisible && getRole(element);
      if (role && elements.length < MAX_ELEMENT_COUNT) elements.push(summarizeElement(element, role));
      if (element.matches(NON_TEXT_SELECTOR) || isSecret(element)) return;
      const isInline = /^(inline|contents|ruby)/.test(style.display) && !element.matches("br, iframe");
      const separator = style.display === "table-cell" || style.display.startsWith("inline-") ? " " : isInline ? "" : "\n";
      textParts.push(separator, /^h[1-6]$/.test(element.localName) ? `${"#".repeat(element.localName[1])} ` : "");
      for (const child of getChildNodes(element)) {
        if (child.nodeType === Node.ELEMENT_NODE) visitElement(child);
        if (child.nodeType !== Node.TEXT_NODE || !isVisible || parseFloat(style.fontSize) < 2) continue;
        textParts.push(style.whiteSpace.startsWith("pre") ? child.data : child.data.replace(/\s+/g, " "));
        length += child.length;
      }
      textParts.push(separator);
    }

    visitElement(document.body ?? document.documentElement);
    const text = textParts.join("").split("\n").map(collapseWhitespace).filter((line) => !/^#*$/.test(line)).join("\n");
    return { url: location.href, title: document.title, text, elements };
  };
})();
