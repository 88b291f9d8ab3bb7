// Files for the archive: a download made with the user's cookies, or a page's text.

import { requireDomains } from "./domains.js";
import { guardDownload } from "./request-guard.js";
import { isSiteAllowed } from "./sites.js";

const MAX_FILE_BYTES = 100 * 2 ** 20;
const TOO_LARGE_MESSAGE = "This file is larger than 100 MB.";

function decodeFileName(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function getFileName(response) {
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const match = disposition.match(/filename\*=utf-8'[^']*'([^;]+)/i) ?? disposition.match(/filename=(?:"([^"]+)"|([^;]+))/i);
  return match && decodeFileName(match[1] ?? match[2]);
}

export async function downloadFile(url, suggestedName, signal) {
  const fetchError = new Error("The file could not be fetched. It may be kept on another site, which must be allowed too.");
  const response = await guardDownload(() => fetch(url, { credentials: "include", signal }).catch(() => Promise.reject(fetchError)));
  requireDomains(response.url);
  if (!(await isSiteAllowed(response.url))) throw fetchError;
  if (!response.ok) throw new Error(`The site answered with error ${response.status}.`);
  const chunks = [];
  const reader = response.body.getReader();
  for (let size = 0, chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    chunks.push(chunk.value);
    if ((size += chunk.value.length) > MAX_FILE_BYTES) throw await reader.cancel().then(() => new Error(TOO_LARGE_MESSAGE));
  }
  const name = getFileName(response) || suggestedName || decodeFileName(new URL(response.url).pathname.split("/").pop()) || "Download";
  return { file: new File(chunks, name, { type: response.headers.get("Content-Type") ?? "" }), url: response.url };
}

export function buildPageFile({ title, url, text }) {
  const name = (title || new URL(url).host).replace(/[\\/"]/g, " ").slice(0, 200);
  return new File([`# ${name}\n\n${url}\n\n${text.replaceAll("\n", "\n\n")}\n`], `${name}.md`, { type: "text/markdown" });
}
