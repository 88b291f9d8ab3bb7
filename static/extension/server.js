// Requests to Lense: API calls with the paired token, and the handshake with the user's session cookie.

export const serverUrl = new URL(chrome.runtime.getManifest().homepage_url);

export class ServerError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const getStoredPairing = async () => (await chrome.storage.local.get("pairing")).pairing;

async function sendRequest(path, options) {
  try {
    return await fetch(new URL(path, serverUrl), { redirect: "error", ...options });
  } catch (error) {
    throw options.signal?.aborted ? error : new ServerError(`Lense cannot be reached at ${serverUrl.host}.`, 0);
  }
}

// Lense rejects NUL and lone surrogates, which occur in pages and in truncated text.
const sanitizeJsonValue = (_, value) => (typeof value === "string" ? value.toWellFormed().replaceAll("\0", "") : value);

export async function callApi(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${(await getStoredPairing())?.token}` };
  const isJson = body && !(body instanceof FormData);
  if (isJson) headers["Content-Type"] = "application/json";
  const request = { method, headers, body: isJson ? JSON.stringify(body, sanitizeJsonValue) : body, credentials: "omit", signal };
  let response = await sendRequest(`api/v1/${path}`, request);
  if (response.status === 429) {
    await sleep(1000 * response.headers.get("Retry-After"));
    response = await sendRequest(`api/v1/${path}`, request);
  }
  if (response.ok) return response;
  if (response.status === 401) await chrome.storage.local.remove("pairing");
  const { detail } = await response.json().catch(() => ({}));
  throw new ServerError(detail ?? `Lense answered with error ${response.status}.`, response.status);
}

/** Returns the signed-in user's id, or null. Stores the token once that user has confirmed the pairing. */
export const performHandshake = () =>
  navigator.locks.request("hello", async () => {
    const response = await sendRequest("extension/hello", { method: "POST", credentials: "include" });
    if (!response.ok) throw new ServerError(`Lense answered with error ${response.status}.`, response.status);
    const { person, token } = await response.json();
    if (token) await chrome.storage.local.set({ pairing: { person, token } });
    return person;
  });

export async function uploadFile(file, { held, signal }) {
  const form = new FormData();
  form.append("file", file);
  form.append("held", held);
  return (await callApi("POST", "documents", form, signal)).json();
}

/** Parses server-sent events, because EventSource cannot send a token. */
export async function* readServerEvents(response) {
  let buffer = "";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (buffer + chunk.value).split("\n\n");
    buffer = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/) ?? [];
      yield name ? { name, data: JSON.parse(data) } : { name: "alive" };
    }
  }
}
