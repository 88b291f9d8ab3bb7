// The chat page. The server sends out-of-band fragments; this script manages the connection, scrolling and focus.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const getById = (id) => document.getElementById(id);
  const [thread, composer, questionField, passagePopover] = ["thread", "composer", "question", "passage"].map(getById);
  const getState = () => getById("state").dataset;
  const root = document.documentElement;
  const hasMouse = matchMedia("(hover: hover)").matches;

  // The page scrolls with the answer until the user scrolls up.
  let isAutoScrolling = true;
  let lastScrollY = 0;
  function scrollToEnd() {
    isAutoScrolling = true;
    scrollTo(0, root.scrollHeight);
    lastScrollY = scrollY;
  }
  addEventListener("scroll", () => {
    const isAtEnd = root.scrollHeight - scrollY - innerHeight < 8;
    isAutoScrolling = isAtEnd || (isAutoScrolling && scrollY >= lastScrollY);
    lastScrollY = scrollY;
    getById("to-end").hidden = isAutoScrolling;
  }, { passive: true });
  getById("to-end").addEventListener("click", scrollToEnd);
  // A phone's keyboard causes a resize. If it opens for a field in the thread, that field must stay in view.
  addEventListener("resize", () => isAutoScrolling && getState().status && !thread.contains(document.activeElement) && scrollToEnd());

  // Screen readers announce each stage and the finished answer, not each word.
  let lastAnnouncement = getState().status ? buildAnnouncement() : "";
  function buildAnnouncement() {
    const lastMessage = thread.lastElementChild;
    const getText = (selector) => lastMessage.querySelector(selector)?.textContent.trim() ?? "";
    if (getState().status === "running") return getText(".activity");
    if (getState().status === "waiting") return `Approval needed. ${getText("h2")} ${getText(".subject")}`;
    return getText(".ending p") || `Answer finished. ${getText(".prose").slice(0, 1000)}`;
  }
  function announceStatus() {
    if (buildAnnouncement() !== lastAnnouncement) getById("announcer").textContent = lastAnnouncement = buildAnnouncement();
  }

  function applyFragments(html) {
    if (!html.trim()) return;
    const openDetails = [...thread.querySelectorAll("details[open]")];
    const focusedElement = document.activeElement;
    const previousScrollY = scrollY;
    htmx.swap(thread, html, { swapStyle: "none", settleDelay: 0 });
    for (const { id } of openDetails) getById(id)?.setAttribute("open", "");
    if (!focusedElement.isConnected) (getById(focusedElement.id) ?? (hasMouse ? questionField : null))?.focus({ preventScroll: true });
    if (isAutoScrolling) scrollToEnd();
    else if (scrollY !== previousScrollY) scrollTo(0, previousScrollY);
    announceStatus();
  }

  // The socket pushes changes. While `isLive` is false, polling fetches the same fragments.
  let socket, watchdogTimer, pollTimer, reconnectTimer;
  let failureCount = 0;
  let isEnded = false;
  let isLive = false; // true from the first frame, because a proxy may accept a socket and forward nothing
  const buildUpdatesUrl = () => new URL(`${getState().updates}?shown=${getState().shown}`, location);

  function showConnectionError(text) {
    Object.assign(getById("offline"), { hidden: !text, textContent: text });
  }
  function resetWatchdog(timeoutMs) {
    clearTimeout(watchdogTimer);
    watchdogTimer = setTimeout(reconnectSocket, timeoutMs);
  }
  function connectSocket() {
    if (socket || isEnded || !getState().updates) return;
    clearTimeout(reconnectTimer);
    // The first frame is relative to the current `version`. If polling advances first, it could redraw a card in use.
    const [lastMessageId, version] = [thread.lastElementChild.id, getState().shown];
    const isSocketStale = () => getState().status === "running" ? thread.lastElementChild.id !== lastMessageId : getState().shown !== version;
    const ticket = document.querySelector("[data-socket-ticket]")?.dataset.socketTicket;
    socket = new WebSocket(buildUpdatesUrl().href.replace(/^http/, "ws"), ticket ?? []);
    socket.onclose = reconnectSocket;
    socket.onmessage = ({ data }) => {
      if (!isLive && isSocketStale()) return reconnectSocket();
      isLive = true;
      failureCount = 0;
      showConnectionError("");
      resetWatchdog(30000);
      applyFragments(data);
    };
    resetWatchdog(10000);
    schedulePoll();
  }
  function reconnectSocket() {
    if (!socket) return;
    socket.onclose = socket.onmessage = null;
    socket.close();
    socket = null;
    isLive = false;
    clearTimeout(watchdogTimer);
    reconnectTimer = setTimeout(connectSocket, Math.min(30000, 500 * 2 ** failureCount++));
    pollUpdates();
  }
  async function pollUpdates() {
    clearTimeout(pollTimer);
    if (isLive || isEnded) return;
    const version = getState().shown;
    try {
      const response = await fetch(buildUpdatesUrl(), { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(15000) });
      const text = await response.text();
      isEnded = response.status === 403 || response.status === 404;
      if (isEnded) return showConnectionError(`${text} Reload the page to continue.`);
      if (!response.ok) throw new Error(response.statusText);
      showConnectionError("");
      if (!isLive && getState().shown === version) applyFragments(text);
    } catch {
      showConnectionError("Lense cannot be reached. Trying again…");
    }
    schedulePoll();
  }
  function schedulePoll() {
    clearTimeout(pollTimer);
    pollTimer = setTimeout(pollUpdates, getState().status === "running" ? 700 : 5000);
  }
  // Events can be lost, so the socket reconnects when an action shows no result, and when the window regains focus.
  let versionBeforeAction;
  document.addEventListener("htmx:beforeRequest", ({ detail }) => {
    if (detail.requestConfig.verb === "post") versionBeforeAction = getState().shown;
  });
  document.addEventListener("lense:changed", () => {
    const version = versionBeforeAction;
    if (!isLive) pollUpdates();
    else if (getState().shown === version) setTimeout(() => getState().shown === version && reconnectSocket(), 2000);
  });
  addEventListener("focus", () => isLive && getState().status !== "running" && reconnectSocket());

  // The composer.
  let sentText = "";
  composer.addEventListener("htmx:beforeRequest", (event) => {
    if (event.target !== composer) return;
    sentText = questionField.value;
    if (!sentText.trim()) event.preventDefault();
  });
  composer.addEventListener("htmx:afterRequest", ({ target, detail }) => {
    if (target !== composer || !detail.successful) return;
    if (questionField.value.startsWith(sentText)) questionField.value = questionField.value.slice(sentText.length);
    composer.dispatchEvent(new Event("lense:sent", { bubbles: true }));
    resizeTextarea(questionField);
    connectSocket();
    scrollToEnd();
    announceStatus();
  });
  function resizeTextarea(textarea) {
    textarea.style.height = "auto";
    textarea.style.height = `${textarea.scrollHeight + textarea.offsetHeight - textarea.clientHeight}px`;
  }
  const isMessageField = (field) => field.matches("#question, .editor textarea");
  document.addEventListener("input", ({ target }) => isMessageField(target) && resizeTextarea(target));
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    // Safari ends a composition before the Enter that confirms it, and gives that key the keyCode 229.
    if (!isMessageField(target) || event.isComposing || event.keyCode === 229) return;
    if (key === "Escape" && target !== questionField) closeEditor(target);
    if (key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      target.form.requestSubmit();
    }
  });
  function closeEditor(descendant) {
    const message = descendant.closest("article");
    descendant.closest(".editor").remove();
    message.querySelector(".actions > .tool").focus();
  }

  // Earlier messages are inserted above without moving the visible content.
  let scrollAnchor;
  thread.addEventListener("htmx:beforeSwap", ({ target }) => {
    const firstMessage = target.id === "earlier" && target.nextElementSibling;
    scrollAnchor = firstMessage && { firstMessage, top: firstMessage.getBoundingClientRect().top };
  });
  thread.addEventListener("htmx:afterSwap", ({ target }) => {
    target.querySelectorAll(".editor textarea").forEach(resizeTextarea);
    if (target.matches(".also")) target.scrollIntoView({ block: "nearest" });
    if (!scrollAnchor) return;
    scrollBy(0, scrollAnchor.firstMessage.getBoundingClientRect().top - scrollAnchor.top);
    scrollAnchor.firstMessage.tabIndex = -1;
    scrollAnchor.firstMessage.focus({ preventScroll: true });
    scrollAnchor = null;
  });

  // A citation's passage, on hover, focus or click.
  let activeCitation, passageTimer;
  async function fetchText(url) {
    const response = await fetch(url, { headers: { "HX-Request": "true" } }).catch(() => null);
    if (response?.ok) return response.text();
    lense.showToast(response?.status < 500 ? await response.text() : "Lense cannot be reached. Try again.");
    return "";
  }
  async function showPassage(citation) {
    clearTimeout(passageTimer);
    activeCitation = citation;
    const html = await fetchText(citation.closest("article").dataset.text.replace(/text$/, `passage/${citation.dataset.cite}`));
    if (!html || activeCitation !== citation || !citation.isConnected) return;
    passagePopover.innerHTML = html;
    passagePopover.togglePopover(true);
    const rect = citation.getBoundingClientRect();
    const fitsBelow = rect.bottom + passagePopover.offsetHeight + 16 < innerHeight;
    passagePopover.style.left = `${Math.max(8, Math.min(rect.left, root.clientWidth - passagePopover.offsetWidth - 8))}px`;
    passagePopover.style.top = `${scrollY + (fitsBelow ? rect.bottom + 6 : Math.max(8, rect.top - passagePopover.offsetHeight - 6))}px`;
    const sentence = passagePopover.querySelector("mark");
    if (sentence) sentence.parentNode.scrollTop = sentence.offsetTop - 48;
    if (citation.matches("button")) passagePopover.querySelector("[tabindex], a")?.focus({ preventScroll: true });
    else citation.setAttribute("aria-describedby", "passage");
  }
  function hidePassage() {
    activeCitation = null;
    passagePopover.togglePopover(false);
  }
  addEventListener("resize", hidePassage);
  function schedulePassageUpdate(callback) {
    clearTimeout(passageTimer);
    passageTimer = setTimeout(callback, 200);
  }
  document.addEventListener("pointerover", ({ target, pointerType }) => {
    if (pointerType === "touch") return;
    const citation = target.closest("a[data-cite]");
    if (citation) schedulePassageUpdate(() => showPassage(citation));
    else if (passagePopover.contains(target) || !activeCitation?.matches("a:not(:focus-visible)")) clearTimeout(passageTimer);
    else schedulePassageUpdate(hidePassage);
  });
  document.addEventListener("focusin", ({ target }) => {
    if (target.matches("a[data-cite]:focus-visible")) showPassage(target);
    else if (!passagePopover.contains(target)) hidePassage();
  });

  thread.addEventListener("click", async ({ target }) => {
    const button = target.closest("button");
    if (button?.matches("[data-cite]")) showPassage(button);
    else if (button?.matches("[data-cancel]")) closeEditor(button);
    else if (button?.matches(".copy-code")) lense.copyText(button.closest(".code").querySelector("code").textContent);
    else if (button?.matches(".edit-query")) {
      const request = button.closest(".request");
      request.querySelector("[type=radio][value=approve]")?.click();
      const field = Object.assign(request.querySelector(".field"), { hidden: false });
      Object.assign(field.control, { disabled: false }).focus();
      button.remove();
    } else if (button?.matches(".copy-answer")) {
      const text = await fetchText(button.closest("article").dataset.text);
      if (text) lense.copyText(text);
    }
    // Expanding a section or switching versions stops automatic scrolling.
    if (target.closest("summary, .versions")) isAutoScrolling = false;
  });

  history.scrollRestoration = "manual";
  if (hasMouse) questionField.focus();
  if (getState().status) scrollToEnd();
  connectSocket();
});
