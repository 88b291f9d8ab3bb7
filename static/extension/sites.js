// The sites that the user allowed. A site is an origin, and needs both the user's approval and the browser's permission.

import { requestConfirmation } from "./confirmation.js";
import { findExcludingSetting, requireDomains } from "./domains.js";
import { serverUrl } from "./server.js";

export const OWN_PAGES_MESSAGE = "The assistant does not act on Lense's own pages.";
const LOOPBACK_PATTERN = /^(localhost|.*\.localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

const buildPermission = (origin) => ({ origins: [`${origin}/*`] });
const getStoredSites = async () => (await chrome.storage.local.get("sites")).sites ?? [];

function isLenseUrl(url) {
  const isSameMachine = LOOPBACK_PATTERN.test(url.hostname) && LOOPBACK_PATTERN.test(serverUrl.hostname);
  return url.port === serverUrl.port && (isSameMachine || url.hostname === serverUrl.hostname);
}

/** Returns the origin of `url`. Throws if that origin can never be allowed. */
export function parseSiteOrigin(url) {
  const parsedUrl = URL.canParse(url) ? new URL(url) : null;
  if (!/^https?:$/.test(parsedUrl?.protocol) || parsedUrl.hostname.includes("*")) throw new Error("Only http and https pages can be used.");
  if (isLenseUrl(parsedUrl)) throw new Error(OWN_PAGES_MESSAGE);
  return parsedUrl.origin;
}

export async function getAllowedSites() {
  const sites = await getStoredSites();
  const granted = await Promise.all(sites.map((origin) => chrome.permissions.contains(buildPermission(origin))));
  return sites.filter((_, index) => granted[index]);
}

export async function isSiteAllowed(url) {
  return URL.canParse(url) && !findExcludingSetting(url) && (await getAllowedSites()).includes(new URL(url).origin);
}

/** Call it directly from a click handler: the browser's permission prompt needs a user gesture. */
export async function allowSite(origin) {
  if (!(await chrome.permissions.request(buildPermission(origin)))) return false;
  await chrome.storage.local.set({ sites: [...new Set([...(await getStoredSites()), origin])].sort() });
  return true;
}

export async function disallowSite(origin) {
  await chrome.storage.local.set({ sites: (await getStoredSites()).filter((site) => site !== origin) });
  await chrome.permissions.remove(buildPermission(origin));
}

/** Asks the user to allow the origin of `url`, unless it is already allowed. */
export async function requireSite(url, signal) {
  const origin = parseSiteOrigin(url);
  requireDomains(origin);
  if (await isSiteAllowed(origin)) return;
  await requestConfirmation({
    title: "Allow Lense on this site?",
    subject: origin,
    reason: "The assistant can then read its pages as you see them, and what it reads goes to your model's provider.",
    confirmLabel: "Allow this site",
    onConfirm: () => allowSite(origin),
    signal,
  });
}
