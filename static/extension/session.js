// Keeps this window's session connected, and performs its actions one at a time.

import { setDomainLists } from "./domains.js";
import { callApi, readServerEvents, sleep } from "./server.js";

const STREAM_IDLE_TIMEOUT_MS = 50_000; // Lense sends a keep-alive every 20 s
const ACTION_TIMEOUT_MS = 170_000; // just under the server's RESPONSE_TIMEOUT_SECONDS
const pendingActions = new Map();
let queue = Promise.resolve();

function enqueueAction({ id, tool, args, domains }, performAction) {
  const controller = new AbortController();
  const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(ACTION_TIMEOUT_MS)]);
  pendingActions.set(id, controller);
  queue = queue.then(async () => {
    setDomainLists(domains);
    const response = await performAction(tool, args, signal).then(
      (result) => ({ ok: true, result }),
      (error) => ({ ok: false, error: error.message, declined: Boolean(error.declined), excluded_by: error.excludedBy }),
    );
    pendingActions.delete(id);
    if (controller.signal.aborted) return;
    const sendResponse = (body) => callApi("POST", `browser/actions/${id}`, body);
    // If both requests fail, the server's timeout informs the user.
    await sendResponse(response).catch((error) => sendResponse({ ok: false, error: `The result was lost. ${error.message}` })).catch(() => {});
  });
}

async function readActionStream(id, { performAction, onSession, signal }) {
  const idleController = new AbortController();
  let idleTimer = setTimeout(() => idleController.abort(), STREAM_IDLE_TIMEOUT_MS);
  try {
    const stream = await callApi("GET", `browser/sessions/${id}/actions`, null, AbortSignal.any([signal, idleController.signal]));
    for await (const { name, data } of readServerEvents(stream)) {
      clearTimeout(idleTimer);
      idleTimer = setTimeout(() => idleController.abort(), STREAM_IDLE_TIMEOUT_MS);
      onSession(id);
      if (name === "action") enqueueAction(data, performAction);
      if (name === "cancel") pendingActions.get(data.id)?.abort();
    }
  } finally {
    clearTimeout(idleTimer);
  }
}

/** Runs until `signal` aborts. A reopened panel resumes its session, so pending approvals still work. */
export async function maintainSession({ performAction, onSession, signal }) {
  const key = `session-${(await chrome.windows.getCurrent()).id}`;
  let failureCount = 0;
  const onConnected = (id) => {
    failureCount = 0;
    onSession(id);
  };
  while (!signal.aborted) {
    try {
      let { [key]: id } = await chrome.storage.session.get(key);
      id ??= (await (await callApi("POST", "browser/sessions", { label: "Side panel" })).json()).id;
      await chrome.storage.session.set({ [key]: id });
      await readActionStream(id, { performAction, onSession: onConnected, signal });
    } catch (error) {
      if (error.status === 404) await chrome.storage.session.remove(key);
      if (!signal.aborted) onSession(null, error.status === 403 ? error.message : "Reconnecting to Lense…");
      // The server abandons the actions of a disconnected panel, so a late confirmation must not run one.
      if (failureCount >= 2) for (const controller of pendingActions.values()) controller.abort();
    }
    await sleep(Math.min(300 * 2 ** failureCount++, 30_000));
  }
  for (const controller of pendingActions.values()) controller.abort();
}
