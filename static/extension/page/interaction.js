// Describes an element for the panel's risk assessment, and acts on it.

(() => {
  const { collapseWhitespace, getRole, isEditable, getAccessibleNames, getLabel, isSecret, getValue, getRef, findElement } = lensePage;
  const SCRIPT_ATTRIBUTE_PATTERN = /^(onclick|ping|data-(turbo-)?(method|confirm)|(data-)?hx-(post|put|patch|delete))$/;
  const KEY_CODES = { Enter: 13, Escape: 27, Tab: 9, " ": 32, Backspace: 8, Delete: 46 };
  const MAX_SUMMARY_VALUE_LENGTH = 300;

  // A form's fields shadow its properties, so one named "action" would hide the form's URL.
  const getFormProperty = (form, name) => Reflect.get(HTMLFormElement.prototype, name, form);

  function getFocusedElement() {
    let element = document.activeElement ?? document.documentElement;
    for (let inner; (inner = (element.shadowRoot ?? element.contentDocument)?.activeElement); ) element = inner;
    return element;
  }

  /** Returns the element's URL if it only navigates there. */
  function getPlainLinkUrl(element) {
    const href = element.localName === "a" && element.getAttribute("href")?.trim();
    const isScripted = element.getAttributeNames().some((name) => SCRIPT_ATTRIBUTE_PATTERN.test(name));
    const isPlain = href && href !== "#" && !isScripted && /^https?:$/.test(element.protocol);
    return isPlain && getRole(element) !== "button" && !element.hasAttribute("download") ? element.href : undefined;
  }

  function isSearchControl(element, fields) {
    const isSearchBox = (field) =>
      field.matches("[type=search], [role=searchbox]") || (field.localName === "input" && Boolean(field.closest("search, [role=search]") || /^(q|query|search)$/.test(field.name)));
    const textFields = fields.filter((field) => field.localName !== "select");
    return isEditable(element) ? isSearchBox(element) && textFields.length <= 1 : textFields.length === 1 && isSearchBox(textFields[0]);
  }

  function describeElement(element) {
    const form = element.form;
    const fields = form ? [...getFormProperty(form, "elements")].filter((field) => field.type !== "hidden" && isEditable(field)) : [];
    const submitter = element.type === "submit" || element.type === "image" ? element : form && [...getFormProperty(form, "elements")].find((field) => field.type === "submit");
    return {
      ref: getRole(element) ? getRef(element) : null,
      pageUrl: location.href,
      role: getRole(element),
      label: getRole(element) && getLabel(element),
      names: getRole(element) && getAccessibleNames(element).join(" ").slice(0, 1000),
      editable: isEditable(element),
      secret: isSecret(element),
      search: isSearchControl(element, fields),
      isDisclosure: element.localName === "summary" || getRole(element) === "tab",
      submits: Boolean(form) && submitter === element,
      link: getPlainLinkUrl(element),
      href: typeof element.href === "string" ? element.href : undefined,
      fileName: element.getAttribute("download") ?? undefined,
      formMethod: form ? submitter?.formMethod || getFormProperty(form, "method") : undefined,
      formAction: form ? (submitter?.hasAttribute("formaction") ? submitter.formAction : getFormProperty(form, "action")) : undefined,
      // Shown only to the user, in the confirmation dialog.
      formSummary: fields.filter(getValue).map((field) => `${getLabel(field)}: ${getValue(field).slice(0, MAX_SUMMARY_VALUE_LENGTH)}`).join("\n"),
    };
  }

  /** Returns false if the page cancelled the key event. */
  function sendKey(element, combination) {
    const modifiers = combination.length > 1 ? combination.split("+") : [combination];
    const key = modifiers.pop();
    const hasModifier = (pattern) => modifiers.some((name) => pattern.test(name));
    const keyCode = KEY_CODES[key] ?? (key.length === 1 ? key.toUpperCase().charCodeAt(0) : 0);
    const init = { key, keyCode, bubbles: true, cancelable: true, composed: true, ctrlKey: hasModifier(/^c/i), shiftKey: hasModifier(/^s/i), altKey: hasModifier(/^a/i), metaKey: hasModifier(/^m/i) };
    const isUnhandled = ["keydown", "keypress"].every((type) => element.dispatchEvent(new KeyboardEvent(type, init)));
    element.dispatchEvent(new KeyboardEvent("keyup", init));
    return isUnhandled;
  }

  function selectOption(select, text) {
    const requestedName = collapseWhitespace(text).toLowerCase();
    const names = [...select.options].map((option) => collapseWhitespace(option.text).toLowerCase());
    const index = names.includes(requestedName) ? names.indexOf(requestedName) : names.findIndex((name) => name.includes(requestedName));
    if (index < 0) throw new Error("The list has no such choice.");
    select.selectedIndex = index;
  }

  const ELEMENT_ACTIONS = {
    click(element) {
      element.scrollIntoView({ block: "nearest" });
      element.focus();
      const init = { bubbles: true, cancelable: true, composed: true };
      for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) element.dispatchEvent(new PointerEvent(type, init));
      element.dispatchEvent(new PointerEvent("click", init));
    },

    type(element, text, pressesEnter) {
      element.focus();
      if (element.localName === "select") selectOption(element, text);
      else if (element.isContentEditable) {
        element.ownerDocument.getSelection().selectAllChildren(element);
        element.ownerDocument.execCommand("insertText", false, text);
      } else element.value = text;
      for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
      if (pressesEnter) ELEMENT_ACTIONS.press(element, "Enter");
    },

    press(element, key) {
      if (key === "Tab") {
        const tabStops = [...element.getRootNode().querySelectorAll("*")].filter((candidate) => candidate.tabIndex >= 0 && !candidate.disabled && candidate.checkVisibility());
        tabStops[(tabStops.indexOf(element) + 1) % tabStops.length]?.focus();
      } else if (sendKey(element, key) && key === "Enter" && element.localName === "input" && element.form) {
        const submitter = [...getFormProperty(element.form, "elements")].find((field) => field.type === "submit");
        HTMLFormElement.prototype.requestSubmit.call(element.form, submitter);
      }
    },
  };

  lensePage.describeElement = (ref) => describeElement(ref ? findElement(ref) : getFocusedElement());

  lensePage.performAction = (name, ref, expected, args) => {
    const element = name === "press" ? getFocusedElement() : findElement(ref);
    const actual = describeElement(element);
    if (Object.keys(actual).some((key) => (actual[key] ?? null) !== (expected[key] ?? null))) throw new Error("The page changed meanwhile, so nothing was done. Read it again.");
    if (element.matches(":disabled") || (name === "type" && element.readOnly)) throw new Error("That element is disabled.");
    ELEMENT_ACTIONS[name](element, ...args);
  };

  /** Web apps scroll a pane rather than the page, so this scrolls the largest scrollable element. */
  lensePage.scrollPane = (key) => {
    const isScrollable = (element) => element.scrollHeight > element.clientHeight + 1 && (element === element.ownerDocument.scrollingElement || /auto|scroll/.test(getComputedStyle(element).overflowY));
    const documents = [document, ...[...document.querySelectorAll("iframe")].map((frame) => frame.contentDocument)];
    const panes = documents.flatMap((frameDocument) => [...(frameDocument?.querySelectorAll("*") ?? [])]).filter(isScrollable);
    const [pane] = panes.sort((a, b) => b.clientWidth * b.clientHeight - a.clientWidth * a.clientHeight);
    const screenCount = { PageDown: 0.9, PageUp: -0.9, ArrowDown: 0.2, ArrowUp: -0.2, End: 1e4, Home: -1e4 }[key];
    pane?.scrollBy({ top: screenCount * pane.clientHeight, behavior: "instant" });
  };
})();
