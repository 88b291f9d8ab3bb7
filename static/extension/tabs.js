// The only access to tabs: it checks the site, and then calls the scripts of page/ in the tab.

import { requireDomains } from "./domains.js";
import { redactSecrets } from "./secrets.js";
import { sleep } from "./server.js";
import { isSiteAllowed, OWN_PAGES_MESSAGE, requireSite } from "./sites.js";

const PAGE_SCRIPTS = ["page/elements.js", "page/snapshot.js", "page/interaction.js"];
const LOAD_TIMEOUT_MS = 20_000;
const UNKNOWN_SITE_MESSAGE = "Lense is not allowed on that tab's site. To allow it, click Lense's toolbar button on that tab.";
const STALE_REF_MESSAGE = "That element is gone. Read the page again.";

// Refs are numbered across all tabs, so each identifies its page. Refs from an earlier `panelId` are invalid.
const refCounter = { panelId: crypto.randomUUID(), next: 1 };
const refRanges = [];

export const getActiveTab = async () => (await chrome.tabs.query({ active: true, currentWindow: true }))[0];

export async function getTab(id) {
  return id === undefined ? getActiveTab() : chrome.tabs.get(id).catch(() => Promise.reject(new Error("There is no such tab.")));
}

async function injectScript(target, details) {
  const [{ result, documentId }] = await chrome.scripting.executeScript({ target, injectImmediately: true, ...details });
  return { result, documentId };
}

/** Returns a handle to the tab's current document. It becomes invalid when the tab navigates. */
export async function attachToTab(tab, signal) {
  if (!tab.url) throw new Error(UNKNOWN_SITE_MESSAGE);
  await requireSite(tab.url, signal);
  const probePage = (origin) => location.origin === origin && { ready: Boolean(globalThis.lensePage) };
  const { result, documentId } = await injectScript({ tabId: tab.id }, { func: probePage, args: [new URL(tab.url).origin] })
    .catch(() => Promise.reject(new Error("That tab shows no page that can be read.")));
  if (!result) throw new Error("The tab has just gone to another site.");
  const page = { tabId: tab.id, documentId, url: tab.url };
  if (!result.ready) await injectScript({ tabId: tab.id, documentIds: [documentId] }, { files: PAGE_SCRIPTS }).catch(() => Promise.reject(new Error(STALE_REF_MESSAGE)));
  return page;
}

export async function callPageScript(page, name, ...args) {
  requireDomains(page.url);
  if (!(await isSiteAllowed(page.url))) throw new Error(UNKNOWN_SITE_MESSAGE);
  const firstRef = refCounter.next;
  const { result } = await injectScript(
    { tabId: page.tabId, documentIds: [page.documentId] },
    { func: (...callArgs) => globalThis.lensePage.callFunction(...callArgs), args: [refCounter, name, args] },
  ).catch(() => Promise.reject(new Error(STALE_REF_MESSAGE)));
  if (!result) throw new Error(STALE_REF_MESSAGE);
  if (result.next > firstRef) refRanges.push({ firstRef, page });
  refCounter.next = Math.max(refCounter.next, result.next);
  if (result.isLense) throw new Error(OWN_PAGES_MESSAGE);
  if (result.error) throw new Error(result.error);
  return result.value;
}

export function getPageForRef(ref) {
  const refRange = refRanges.findLast(({ firstRef }) => firstRef <= Number(ref.slice(1)));
  if (!refRange) throw new Error(STALE_REF_MESSAGE);
  return refRange.page;
}

export async function takeSnapshot(page) {
  const { url, title, text, elements } = await callPageScript(page, "takeSnapshot");
  const redactElement = ({ label, value, ...rest }) => ({ ...rest, label: redactSecrets(label), value: value && redactSecrets(value) });
  return { url, title: redactSecrets(title), text: redactSecrets(text), elements: elements.map(redactElement) };
}

export async function waitForTabLoad(tabId, signal) {
  const deadline = Date.now() + LOAD_TIMEOUT_MS;
  do {
    await sleep(100);
    signal.throwIfAborted();
  } while ((await getTab(tabId)).status !== "complete" && Date.now() < deadline);
  return getTab(tabId);
}
