// Returns the page's HTML without text hidden by CSS, and with shadow trees inlined.
(maxLength) => {
  const output = document.implementation.createHTMLDocument("");

  const isHidden = (element, style) => {
    if (style.display === "none" || style.contentVisibility === "hidden") return true;
    // Sections that fade in on scrolling wait at zero opacity, but are meant to be read.
    if (Number(style.opacity) < 0.05 && !parseFloat(style.transitionDuration)) return true;
    if (style.clip === "rect(0px, 0px, 0px, 0px)" || /^inset\((50|100)%\)$/.test(style.clipPath)) return true;
    if (style.overflow === "visible" || element === document.body || element === document.documentElement) return false;
    const box = element.getBoundingClientRect();
    return !["contents", "inline"].includes(style.display) && (box.width <= 1 || box.height <= 1);
  };

  const isUnreadable = (text, style, background) => {
    if (!text.data.trim()) return false;
    if (style.visibility !== "visible" || parseFloat(style.fontSize) < 2) return true;
    if (background && (style.color === background || isTransparent(style.color))) return true;
    const range = document.createRange();
    range.selectNode(text);
    const box = range.getBoundingClientRect();
    return box.right + scrollX < -500 || box.bottom + scrollY < -500;
  };

  const isTransparent = (colour) => /^rgba\(.*, 0\)$/.test(colour);

  // Returns null if the colour is unknown: over an image, or in a positioned element.
  const getBackground = (style, inherited) => {
    if (style.backgroundImage !== "none") return null;
    if (!isTransparent(style.backgroundColor)) return style.backgroundColor;
    return style.position === "static" ? inherited : null;
  };

  const getChildren = (element) => {
    const slotted = element.localName === "slot" ? element.assignedNodes?.() : null;
    return slotted?.length ? slotted : (element.shadowRoot ?? element).childNodes;
  };

  const copyVisible = (element, inherited) => {
    const style = getComputedStyle(element);
    if (element.localName === "noscript" || isHidden(element, style)) return "";
    const background = getBackground(style, inherited);
    const clone = output.importNode(element, false);
    const append = Element.prototype.append.bind(clone); // a form's fields shadow its methods
    for (const child of getChildren(element)) {
      if (child instanceof Element) append(copyVisible(child, background));
      else if (child instanceof Text && !isUnreadable(child, style, background)) append(child.data);
    }
    return clone;
  };

  const metadata = 'head > title, base, meta[name], meta[property], link[rel="canonical"], script[type$="ld+json"]';
  output.head.replaceChildren(...[...document.querySelectorAll(metadata)].map((node) => output.importNode(node, true)));
  output.documentElement.lang = document.documentElement.lang ?? "";
  if (document.body) {
    const root = getComputedStyle(document.documentElement);
    const canvas = root.colorScheme === "normal" ? "rgb(255, 255, 255)" : null;
    output.body.replaceWith(copyVisible(document.body, getBackground(root, canvas)));
  }
  return `<!doctype html>${output.documentElement.outerHTML}`.slice(0, maxLength).toWellFormed();
}
