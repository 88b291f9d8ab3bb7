// A settings page's main switch saves itself. Unless the server confirms a toggle, it shows the stored state.
"use strict";
{
  const RETRY_DELAY_MS = 3000, TIMEOUT_MS = 10_000;
  const getSwitch = (root = document) => root.querySelector(".main-switch .switch");
  const getOriginalField = (input) => input.form.elements[`was:${input.name}`];
  let toggleCount = 0; // a read of the stored state is discarded if a toggle started after it
  let pendingRequest = null;

  function showResult(text, statusClass = "") {
    const notice = Object.assign(document.createElement("p"), { className: `notice ${statusClass}`, role: "alert", textContent: text });
    document.getElementById("result").replaceChildren(notice);
  }

  // Returns the stored state, or null if the session has ended. Throws if the server does not answer.
  async function fetchStoredState() {
    const response = await fetch(location.pathname, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status >= 500) throw new Error(`GET ${location.pathname} returned ${response.status}`);
    return getSwitch(new DOMParser().parseFromString(await response.text(), "text/html"))?.checked ?? null;
  }

  function showState(isOn) {
    const input = getSwitch();
    input.checked = isOn;
    getOriginalField(input).value = isOn ? "on" : "";
  }

  // A failed request may have been saved, with only its response lost, so the state is read back.
  async function recoverFromFailure(input) {
    const requestedState = input.checked, expectedToggleCount = toggleCount;
    const isCurrent = () => input.isConnected && toggleCount === expectedToggleCount;
    showState(Boolean(getOriginalField(input).value));
    showResult("The change was not confirmed, so the switch shows its last known state. Checking again…", "bad");
    while (isCurrent()) {
      const isOn = await fetchStoredState().catch(() => undefined);
      if (!isCurrent()) return;
      if (isOn === null) return showResult("The change was not saved. Reload the page and sign in as an admin.", "bad");
      if (isOn !== undefined) {
        showState(isOn);
        const state = isOn ? "on" : "off";
        if (isOn === requestedState) return showResult(`Switched ${state}.`, "good");
        return showResult(`The change was not saved. It is still ${state}.`, "bad");
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    }
  }

  document.addEventListener("change", ({ target }) => {
    if (target !== getSwitch()) return;
    toggleCount++;
    showResult("Saving…");
  });

  document.addEventListener("htmx:beforeRequest", ({ detail: { elt, xhr } }) => {
    const input = getSwitch();
    if (elt === input) pendingRequest = xhr;
    // The response replaces the form, which would drop a toggle queued behind it.
    if (elt === input.form) input.disabled = true;
  });

  document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr, successful } }) => {
    const input = getSwitch();
    if (elt === input.form) input.disabled = false;
    if (xhr === pendingRequest) pendingRequest = null;
    if (elt === input && !successful && !xhr.getResponseHeader("HX-Refresh")) recoverFromFailure(input);
  });

  document.addEventListener("visibilitychange", async () => {
    if (document.hidden || pendingRequest) return;
    const expectedToggleCount = toggleCount, isOn = await fetchStoredState().catch(() => null);
    if (isOn === null || toggleCount !== expectedToggleCount || isOn === getSwitch().checked) return;
    showState(isOn);
    document.getElementById("result").replaceChildren();
  });
}
