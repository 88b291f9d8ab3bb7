// Shared by every page: toasts, htmx's CSRF header and error handling, and the data-* behaviours
// data-copy="text", data-copy-from="#id", data-open="#dialog", data-close and data-confirm="Question?".
"use strict";

window.lense = {
  getCsrfToken: () => document.querySelector("meta[name=csrf-token]").content,

  showToast(text) {
    const toasts = document.getElementById("toasts");
    const toast = Object.assign(document.createElement("p"), { textContent: text, dir: "auto" });
    toast.addEventListener("click", () => toast.remove());
    toasts.replaceChildren(toast);
    setTimeout(() => toast.remove(), 2000 + 70 * text.length);
  },

  async copyText(text) {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // Pages on plain HTTP have no navigator.clipboard.
      const setClipboardData = (event) => {
        event.clipboardData.setData("text/plain", text);
        event.preventDefault();
      };
      document.addEventListener("copy", setClipboardData);
      const isCopied = document.execCommand("copy");
      document.removeEventListener("copy", setClipboardData);
      if (!isCopied) return lense.showToast("The browser would not copy. Select the text and copy it yourself.");
    }
    lense.showToast("Copied");
  },
};

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = lense.getCsrfToken();
});

document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isPlainText = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain") && xhr.responseText;
  lense.showToast(isPlainText ? xhr.responseText : `That did not work (error ${xhr.status}). Try again.`);
});

for (const type of ["htmx:sendError", "htmx:timeout"]) document.addEventListener(type, () => {
  lense.showToast("Lense cannot be reached. Check your connection and try again.");
});

function closeMenu(menu) {
  menu.open = false;
  menu.querySelector("summary").focus();
}

// A dialog closes before its result is swapped in, so that the focus can go back to where it came from.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.isError) detail.requestConfig.elt.closest("dialog")?.close();
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
    else if (target.closest(".item")) closeMenu(menu);
  }
  const button = target.closest("[data-copy], [data-copy-from], [data-open], [data-close]");
  if (!button) return;
  const { copy: copyValue, copyFrom, open } = button.dataset;
  if (copyFrom) lense.copyText(document.querySelector(copyFrom).innerText);
  else if (copyValue !== undefined) lense.copyText(copyValue);
  else if (open) {
    document.querySelector(open).showModal();
    document.activeElement.select?.();
  } else button.closest("dialog").close();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

document.addEventListener("keydown", ({ key }) => {
  const menu = key === "Escape" && document.querySelector(".menu[open]");
  if (menu) closeMenu(menu);
});

// In a short window, the current page's link may be outside the sidebar's viewport.
document.addEventListener("DOMContentLoaded", () => {
  const linkList = document.querySelector(".sidebar-middle");
  const currentLink = linkList?.querySelector("[aria-current]");
  if (currentLink) linkList.scrollTop = currentLink.getBoundingClientRect().bottom - linkList.getBoundingClientRect().bottom + 48;
});
