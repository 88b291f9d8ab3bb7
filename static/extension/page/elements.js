// The scripts in this directory run inside an allowed page, in the extension's isolated world.
// This one classifies elements and assigns their refs.

globalThis.lensePage ??= (() => {
  const MAX_LABEL_LENGTH = 160;
  const ROLE_PATTERN = /^(link|button|checkbox|radio|switch|tab|option|menuitem\w*|treeitem|textbox|searchbox|combobox|row)$/;
  const INPUT_ROLES = { submit: "button", button: "button", reset: "button", image: "button", file: "button", checkbox: "checkbox", radio: "radio", search: "searchbox" };
  const TAG_ROLES = { button: "button", summary: "button", select: "combobox", textarea: "textbox" };
  const SECRET_TYPE_PATTERN = /password|one-time-code|\bcc-/;
  const SECRET_NAME_PATTERN = /pass ?(word|wd|code|phrase|wort)|kennwort|mot de passe|contraseña|\b(pass|pwd?|pin|t?otp|2fa|mfa|cv[vc]2?|csc|secret)\b|one ?time|(card|cc) ?(num|no\b|code)|(credit|debit) ?card|(security|verification|auth\w*|sms|recovery|backup|digit) ?code/i;

  let refCounter = {};
  let elementsByRef = new Map();
  let refsByElement = new WeakMap();
  const knownSecrets = new WeakSet(); // "Show password" turns the field into a text field

  const collapseWhitespace = (text) => (text ?? "").replace(/\s+/g, " ").trim();

  function getRole(element) {
    const tag = element.localName;
    if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
    const declaredRole = element.getAttribute("role") ?? "";
    if (ROLE_PATTERN.test(declaredRole) && (declaredRole !== "row" || element.hasAttribute("tabindex"))) return declaredRole;
    if (tag === "a" && element.hasAttribute("href")) return "link";
    if (element.isContentEditable && !element.parentElement?.isContentEditable) return "textbox";
    return TAG_ROLES[tag] ?? (element.hasAttribute("onclick") ? "button" : "");
  }

  const isEditable = (element) =>
    element.isContentEditable || (element.matches("input, textarea, select") && /box$/.test(getRole(element)) && element.type !== "checkbox");

  function getAccessibleNames(element) {
    const labelElements = collapseWhitespace(element.getAttribute("aria-labelledby")).split(" ").map((id) => element.getRootNode().getElementById?.(id));
    const labels = [...labelElements, ...(element.labels ?? [])].map((label) => label?.innerText ?? "").join(" ");
    const text = isEditable(element) ? element.getAttribute("placeholder") : element.innerText || (getRole(element) === "button" && element.value) || "";
    const altText = element.querySelector("img[alt]")?.alt ?? element.getAttribute("alt");
    return [element.getAttribute("aria-label"), labels, text, element.title, altText].map(collapseWhitespace).filter(Boolean);
  }

  const getLabel = (element) => (getAccessibleNames(element)[0] ?? collapseWhitespace(element.getAttribute("name"))).slice(0, MAX_LABEL_LENGTH);

  function isSecret(element) {
    if (!isEditable(element)) return false;
    const names = [element.getAttribute("name"), element.id, ...getAccessibleNames(element)].join(" ").replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_-]/g, " ");
    const isMasked = (getComputedStyle(element).webkitTextSecurity || "none") !== "none";
    if (isMasked || SECRET_TYPE_PATTERN.test(`${element.type} ${element.getAttribute("autocomplete")}`) || SECRET_NAME_PATTERN.test(names)) knownSecrets.add(element);
    return knownSecrets.has(element);
  }

  function getValue(element) {
    if (!isEditable(element) || isSecret(element)) return undefined;
    return element.localName === "select" ? collapseWhitespace(element.selectedOptions[0]?.text) : (element.value ?? element.innerText);
  }

  function getRef(element) {
    if (!refsByElement.has(element)) {
      refsByElement.set(element, `e${refCounter.next++}`);
      elementsByRef.set(refsByElement.get(element), new WeakRef(element));
    }
    return refsByElement.get(element);
  }

  function findElement(ref) {
    const element = elementsByRef.get(ref)?.deref();
    if (!element?.isConnected || !element.ownerDocument.defaultView) throw new Error("That element is gone. Read the page again.");
    return element;
  }

  function callFunction(panelRefCounter, name, args) {
    if (panelRefCounter.panelId !== refCounter.panelId) [elementsByRef, refsByElement] = [new Map(), new WeakMap()];
    refCounter = panelRefCounter;
    // Detects Lense under another host name, where the assistant could otherwise click its approval cards.
    if (document.querySelector('link[rel=icon][href$="/icons/lense.svg"]')) return { isLense: true, next: panelRefCounter.next };
    try {
      return { value: globalThis.lensePage[name](...args), next: refCounter.next };
    } catch (error) {
      return { error: error.message, next: refCounter.next };
    }
  }

  return { callFunction, collapseWhitespace, getRole, isEditable, getAccessibleNames, getLabel, isSecret, getValue, getRef, findElement };
})();
