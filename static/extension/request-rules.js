// The lock and the replacement of the request rules, shared by the panel and the service worker.

export const RULES_LOCK = "request-rules";

export async function replaceRules(rules) {
  const removeRuleIds = (await chrome.declarativeNetRequest.getSessionRules()).map(({ id }) => id);
  await chrome.declarativeNetRequest.updateSessionRules({ removeRuleIds, addRules: rules.map((rule, index) => ({ id: index + 1, ...rule })) });
}
