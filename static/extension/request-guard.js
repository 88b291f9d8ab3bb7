// Blocks requests to excluded sites while an action runs. A redirect or a page's script cannot be checked in advance.

import { findExcludingSetting, getDomainLists, requireDomains } from "./domains.js";
import { replaceRules, RULES_LOCK } from "./request-rules.js";
import { serverUrl } from "./server.js";

function buildConditions(domains) {
  const parentHosts = domains.filter((domain) => domain.startsWith("www.")).map((domain) => domain.slice("www.".length));
  return [
    ...(domains.length ? [{ requestDomains: domains.map((domain) => (domain.includes(":") ? `[${domain}]` : domain)) }] : []),
    // `www.example.org` covers `example.org`, but not its other subdomains.
    ...parentHosts.map((host) => ({ regexFilter: `^https?://([^/]*@)?${host.replaceAll(".", "\\.")}\\.?(:\\d+)?/` })),
  ];
}

function buildRules({ allow, block }, scope) {
  const buildRule = (priority, type) => (condition) => ({ priority, action: { type }, condition: { ...scope, ...condition } });
  return [
    ...(allow.length ? [{ urlFilter: "|http" }] : []).map(buildRule(1, "block")),
    ...buildConditions(allow).map(buildRule(2, "allow")),
    ...buildConditions(block).map(buildRule(3, "block")),
  ];
}

async function runWithRules(rules, isOwnRequest, action) {
  if (!rules.length) return action();
  return navigator.locks.request(RULES_LOCK, async () => {
    let excludedUrl;
    const onRedirect = (details) => {
      if (isOwnRequest(details) && findExcludingSetting(details.redirectUrl)) excludedUrl = details.redirectUrl;
    };
    await chrome.runtime.sendMessage("remove-rules-after-action");
    chrome.webRequest.onBeforeRedirect.addListener(onRedirect, { urls: ["http://*/*", "https://*/*"] });
    try {
      await replaceRules(rules);
      return await action();
    } finally {
      await replaceRules([]); // first, because the redirect's event can arrive after the blocked request has failed
      chrome.webRequest.onBeforeRedirect.removeListener(onRedirect);
      requireDomains(excludedUrl); // replaces the action's own result or error
    }
  });
}

/** Runs `action` while the tab `tabId` cannot navigate to an excluded site. */
export function guardTab(tabId, action) {
  const rules = buildRules(getDomainLists(), { tabIds: [tabId], resourceTypes: ["main_frame"] });
  return runWithRules(rules, (details) => details.tabId === tabId && details.type === "main_frame", action);
}

/** Runs `action` while the extension cannot fetch from an excluded site, except from Lense. */
export function guardDownload(action) {
  const scope = { initiatorDomains: [chrome.runtime.id], resourceTypes: ["xmlhttprequest"] };
  const rules = buildRules(getDomainLists(), scope);
  if (rules.length) rules.push({ priority: 4, action: { type: "allow" }, condition: { ...scope, urlFilter: `|${serverUrl.origin}/` } });
  return runWithRules(rules, (details) => details.initiator === location.origin, action);
}
