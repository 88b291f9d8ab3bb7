// The admin's web.allow_domains and web.block_domains. Lense sends them with each action.

const REASONS = {
  "web.block_domains": "The page, or a site that it leads to, is on the list of blocked domains. An admin can change web.block_domains.",
  "web.allow_domains": "The page, or a site that it leads to, is not on the list of allowed domains. An admin can add it to web.allow_domains.",
};

let lists = { allow: [], block: [] };

export const getDomainLists = () => lists;

export const hasDomainLists = () => lists.allow.length + lists.block.length > 0;

export function setDomainLists({ allow = [], block = [] } = {}) {
  lists = { allow, block };
}

/** The same rule as websearch/network/domains.py: subdomains match, and `www.example.org` covers `example.org`. */
const matchesDomain = (host, domains) => domains.some((domain) => domain === host || domain === `www.${host}` || host.endsWith(`.${domain}`));

/** Returns the key of the setting that excludes `url`, or "". */
export function findExcludingSetting(url) {
  const parsedUrl = URL.canParse(url) ? new URL(url) : null;
  if (!/^https?:$/.test(parsedUrl?.protocol)) return "";
  const host = parsedUrl.hostname.replace(/^\[|\]$|\.$/g, "");
  if (matchesDomain(host, lists.block)) return "web.block_domains";
  return lists.allow.length && !matchesDomain(host, lists.allow) ? "web.allow_domains" : "";
}

/** Throws if any of `urls` is excluded. The error omits the host, since the model reads it. */
export function requireDomains(...urls) {
  const excludedBy = urls.map(findExcludingSetting).find(Boolean);
  if (excludedBy) throw Object.assign(new Error(REASONS[excludedBy]), { excludedBy });
}
