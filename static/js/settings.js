// Flags the fields that failed server-side validation, and focuses the first.
"use strict";

const getErrorElement = (control) => document.getElementById(`error-${control.id}`);

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  // A preview that is still waiting would reach a page that no longer exists.
  if (detail.xhr.getResponseHeader("HX-Redirect")) document.getElementById("preview").remove();
  if (!detail.successful || detail.elt.tagName !== "FORM" || !detail.elt.isConnected) return;
  const invalidControls = [...detail.elt.elements].filter((control) => getErrorElement(control)?.textContent);
  for (const control of detail.elt.elements) control.ariaInvalid = invalidControls.includes(control) ? "true" : null;
  for (const control of invalidControls) control.closest("details")?.setAttribute("open", "");
  invalidControls[0]?.focus();
});

document.addEventListener("input", ({ target }) => {
  target.ariaInvalid = null;
  getErrorElement(target)?.replaceChildren();
  document.getElementById("result")?.replaceChildren();
});
