// The seven actions. Each receives its arguments and `{signal, log}`: an AbortSignal for Stop, and the panel's log.

import { requestConfirmation } from "./confirmation.js";
import { hasDomainLists, requireDomains } from "./domains.js";
import { buildPageFile, downloadFile } from "./files.js";
import { guardTab } from "./request-guard.js";
import { buildChangeResult, buildPageResult } from "./results.js";
import * as risks from "./risks.js";
import { containsCardNumber, redactSecrets } from "./secrets.js";
import { sleep, uploadFile } from "./server.js";
import { isSiteAllowed, parseSiteOrigin, requireSite } from "./sites.js";
import { attachToTab, callPageScript, getActiveTab, getPageForRef, getTab, takeSnapshot, waitForTabLoad } from "./tabs.js";

const SCROLL_KEYS = ["PageDown", "PageUp", "ArrowDown", "ArrowUp", "Home", "End"];
const KEY_NAMES = { return: "Enter", esc: "Escape", down: "ArrowDown", up: "ArrowUp", space: " " };
const SECRET_INPUT_MESSAGE = "The assistant never types passwords, codes or card numbers. The user must do that themselves.";
const STABILITY_POLL_MS = 200;
const MAX_STABILITY_POLL_COUNT = 10;

const getHost = (url) => new URL(url).host;
const formatElementName = (element) => `“${redactSecrets(element.label) || element.role}”`;

async function confirmIfRisky(reason, { description, targetUrl, detail, signal }) {
  const subject = [description, detail].filter(Boolean).join("\n");
  if (reason) await requestConfirmation({ title: `Do this on ${getHost(targetUrl)}?`, subject, reason, confirmLabel: "Do it", signal });
  signal.throwIfAborted();
}

/** Waits for the tab to load and then to stop changing, because web apps render after the load event. */
async function waitForChanges(tabId, before, signal) {
  let after;
  for (let pollCount = 0; pollCount < MAX_STABILITY_POLL_COUNT; pollCount++) {
    const tab = await waitForTabLoad(tabId, signal);
    requireDomains(tab.url);
    if (!(await isSiteAllowed(tab.url))) return { tab: tabId, changed: "The tab is now on a site that is not allowed." };
    const previous = after;
    after = await attachToTab(tab, signal).then(takeSnapshot).catch((error) => (pollCount < 2 ? undefined : Promise.reject(error)));
    if (after && after.text === previous?.text) break;
    await sleep(STABILITY_POLL_MS);
  }
  return after.url === before?.url ? buildChangeResult(tabId, before, after) : buildPageResult(tabId, after);
}

/** The page script acts only if the element still matches `element`, the description that was assessed. */
async function performElementAction(page, name, element, args, signal) {
  const before = await takeSnapshot(page);
  signal.throwIfAborted();
  await chrome.tabs.update(page.tabId, { active: true });
  return guardTab(page.tabId, async () => {
    signal.throwIfAborted();
    await callPageScript(page, "performAction", name, element.ref ?? null, element, args);
    return waitForChanges(page.tabId, before, signal);
  });
}

function navigateTab(tabId, url, before, signal) {
  return guardTab(tabId, async () => {
    signal.throwIfAborted();
    await chrome.tabs.update(tabId, { url, active: true });
    return waitForChanges(tabId, before, signal);
  });
}

async function activateElement(page, element, { description, signal }) {
  if (element.link) parseSiteOrigin(element.link);
  requireDomains(element.href, element.submits && element.formAction);
  await confirmIfRisky(risks.assessClick(element), { description, targetUrl: element.pageUrl, detail: element.link ?? element.formSummary, signal });
  if (!element.link) return performElementAction(page, "click", element, [], signal);
  // Navigating to the URL runs none of the page's click handlers, which is why risks.js treats a link as plain navigation.
  await requireSite(element.link, signal);
  return navigateTab(page.tabId, element.link, await takeSnapshot(page), signal);
}

async function downloadTarget({ ref, url }, { signal, log }) {
  const element = ref && (await callPageScript(getPageForRef(ref), "describeElement", ref));
  const fileUrl = element ? element.href : url;
  if (!fileUrl) throw new Error("That element is no link to a file.");
  parseSiteOrigin(fileUrl);
  requireDomains(fileUrl);
  log(`Download ${element ? formatElementName(element) : "a file"}`, fileUrl);
  const reason = element ? risks.assessLink(fileUrl, element.pageUrl) : risks.assessUrl(fileUrl);
  await confirmIfRisky(reason, { description: "Download", targetUrl: fileUrl, detail: fileUrl, signal });
  await requireSite(fileUrl, signal);
  return downloadFile(fileUrl, element?.fileName, signal);
}

export async function captureTab(tab, { signal, log }) {
  const page = await takeSnapshot(await attachToTab(tab, signal));
  log(`Save “${page.title}”`, page.url);
  return { file: buildPageFile(page), url: page.url };
}

export const ACTIONS = {
  async tabs(_, { log }) {
    log("List the tabs");
    const describeTab = async ({ id, active, title, url }) =>
      (await isSiteAllowed(url)) ? { id, active, title: redactSecrets(title), url } : { id, active, title: "(a site that is not allowed)" };
    return { tabs: await Promise.all((await chrome.tabs.query({ currentWindow: true })).map(describeTab)) };
  },

  async open({ url, tab = "new" }, { signal, log }) {
    parseSiteOrigin(url);
    log("Open a page", url);
    if (tab !== "new") {
      const currentUrl = (await getTab(tab)).url;
      requireDomains(currentUrl);
      if (!(await isSiteAllowed(currentUrl))) throw new Error("That tab is on a site that is not allowed. Open a new one.");
    }
    await requireSite(url, signal);
    await confirmIfRisky(risks.assessUrl(url), { description: "Open", targetUrl: url, detail: url, signal });
    if (tab !== "new") return navigateTab(tab, url, null, signal);
    if (!hasDomainLists()) return waitForChanges((await chrome.tabs.create({ url })).id, null, signal);
    // The tab starts blank, because the guard needs its id before the first request.
    const { id } = await waitForTabLoad((await chrome.tabs.create({ url: "about:blank" })).id, signal);
    return navigateTab(id, url, null, signal);
  },

  async read({ tab: id, find }, { signal, log }) {
    const tab = await getTab(id);
    const page = await takeSnapshot(await attachToTab(tab, signal));
    log(`Read “${page.title}”`, page.url);
    return buildPageResult(tab.id, page, find);
  },

  async click({ ref }, { signal, log }) {
    const element = await callPageScript(getPageForRef(ref), "describeElement", ref);
    const description = `Click ${formatElementName(element)}`;
    log(description, element.pageUrl);
    return activateElement(getPageForRef(ref), element, { description, signal });
  },

  async type({ ref, text = "", enter = false }, { signal, log }) {
    const element = await callPageScript(getPageForRef(ref), "describeElement", ref);
    if (element.secret || containsCardNumber(text)) throw new Error(SECRET_INPUT_MESSAGE);
    if (!element.editable) throw new Error("That element takes no text.");
    requireDomains(enter && element.formAction);
    const description = `Type into ${formatElementName(element)}${enter ? ", then press Enter" : ""}`;
    log(description, element.pageUrl);
    const detail = [text, enter && element.formSummary].filter(Boolean).join("\n\n");
    await confirmIfRisky(risks.assessTyping(element, enter), { description, targetUrl: element.pageUrl, detail, signal });
    return performElementAction(getPageForRef(ref), "type", element, [text, enter], signal);
  },

  async press({ key: keyName }, { signal, log }) {
    const normalizedName = keyName.replace(/[ _-]/g, "").toLowerCase();
    const key = KEY_NAMES[normalizedName] ?? [...SCROLL_KEYS, "Enter", "Escape", "Tab"].find((name) => name.toLowerCase() === normalizedName) ?? keyName;
    const page = await attachToTab(await getActiveTab(), signal);
    log(`Press ${keyName}`, page.url);
    if (SCROLL_KEYS.includes(key)) {
      await callPageScript(page, "scrollPane", key);
      return waitForChanges(page.tabId, null, signal);
    }
    const focusedElement = await callPageScript(page, "describeElement", null);
    if (focusedElement.secret && key !== "Tab" && key !== "Escape") throw new Error(SECRET_INPUT_MESSAGE);
    const description = `Press ${keyName}${focusedElement.ref ? ` on ${formatElementName(focusedElement)}` : ""}`;
    if (key === "Enter" && focusedElement.ref && !focusedElement.editable) return activateElement(page, focusedElement, { description, signal });
    requireDomains(key === "Enter" && focusedElement.formAction);
    await confirmIfRisky(risks.assessKeyPress(key, focusedElement), { description, targetUrl: page.url, detail: key === "Enter" && focusedElement.formSummary, signal });
    return performElementAction(page, "press", focusedElement, [key], signal);
  },

  async import(args, context) {
    const { file, url } = await (args.ref || args.url ? downloadTarget(args, context) : captureTab(await getActiveTab(), context));
    const { id, title } = await uploadFile(file, { held: true, signal: context.signal });
    return { id, title, url: new URL(url).origin }; // a download's URL may hold a credential
  },
};
