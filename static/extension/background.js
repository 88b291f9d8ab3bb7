// Actions run in the panel, so nothing can act while it is closed.

import { replaceRules, RULES_LOCK } from "./request-rules.js";

// The click also grants activeTab, so the panel can read this tab's URL and offer to allow the site.
chrome.action.onClicked.addListener((tab) => chrome.sidePanel.open({ windowId: tab.windowId }));

// A panel that closes during an action releases the lock, but its rules would keep blocking the user's own browsing.
chrome.runtime.onMessage.addListener((message, _, respond) => {
  if (message === "remove-rules-after-action") navigator.locks.request(RULES_LOCK, () => replaceRules([]));
  respond();
});
