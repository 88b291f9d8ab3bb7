// Connects the chat page to the side panel that frames it. The server's CSP allows only a paired extension as the parent.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const panelOrigin = location.ancestorOrigins?.[0];
  if (!panelOrigin?.startsWith("chrome-extension://")) return;
  const { chat: chatPath, conversations: conversationsPath } = document.querySelector("[data-socket-ticket]").dataset;
  const sessionField = Object.assign(document.createElement("input"), { type: "hidden", name: "browser", disabled: true });
  const appendSessionField = () => document.getElementById("composer")?.append(sessionField);

  function startQuestion(prefix) {
    const textarea = document.querySelector("#composer textarea");
    if (!textarea.value.startsWith(prefix)) textarea.value = prefix + textarea.value;
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
    textarea.focus();
  }

  addEventListener("message", ({ source, origin, data }) => {
    if (source !== parent || origin !== panelOrigin) return;
    if (data.opening) startQuestion(data.opening);
    else Object.assign(sessionField, { value: data.session ?? "", disabled: !data.session });
  });

  // Other pages cannot be framed, so they open in a tab.
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a[href]");
    const isChat = link?.pathname === chatPath || link?.pathname.startsWith(conversationsPath);
    if (link && !(link.origin === location.origin && isChat)) link.target = "_blank";
  }, true);

  document.addEventListener("htmx:load", appendSessionField);
  appendSessionField();
  parent.postMessage("ready", panelOrigin);
});
