// The side panel's screens and buttons.

import { ACTIONS, captureTab } from "./actions.js";
import { setDomainLists } from "./domains.js";
import { runWithLogEntry } from "./log.js";
import { callApi, getStoredPairing, performHandshake, serverUrl, uploadFile } from "./server.js";
import { maintainSession } from "./session.js";
import { allowSite, disallowSite, getAllowedSites, parseSiteOrigin } from "./sites.js";
import { attachToTab, getActiveTab } from "./tabs.js";

const PAGE_QUESTION_PREFIX = "About this page: "; // Lense reads the active tab for a question that starts this way
const NOTICE_DURATION_MS = 6000;

const $ = (selector) => document.querySelector(selector);
const chatFrame = $("iframe");
const openInTab = (path) => chrome.tabs.create({ url: new URL(path, serverUrl).href });
const postToChat = (message) => chatFrame.contentWindow.postMessage(message, serverUrl.origin);
let connection, sessionId, noticeTimer;

function showNotice(text, statusClass = "", durationMs = NOTICE_DURATION_MS) {
  clearTimeout(noticeTimer);
  Object.assign($("#status"), { textContent: text, className: `notice ${statusClass}` });
  if (durationMs) noticeTimer = setTimeout(() => $("#status").replaceChildren(), durationMs);
}

const catchErrors = (handler) => (event) => handler(event).catch((error) => error.declined || showNotice(error.message, "bad"));

function performAction(tool, args, signal) {
  return runWithLogEntry(tool, (log) => {
    signal.throwIfAborted();
    if (!Object.hasOwn(ACTIONS, tool)) throw new Error("This extension is too old for that. Download it again.");
    return ACTIONS[tool](args, { signal, log });
  });
}

function onSession(id, errorMessage = "") {
  if (id === sessionId && !errorMessage) return;
  sessionId = id;
  postToChat({ session: sessionId });
  showNotice(errorMessage, "warn", 0);
  document.body.toggleAttribute("data-connected", Boolean(id));
  if (errorMessage) refreshScreen();
}

function showWelcome(title, text, buttonLabel, onclick) {
  connection?.abort();
  connection = sessionId = undefined;
  chatFrame.removeAttribute("src");
  document.body.removeAttribute("data-connected");
  $("#welcome h1").textContent = title;
  $("#welcome p").textContent = text;
  Object.assign($("#welcome button"), { textContent: buttonLabel, onclick });
  [$("#welcome").hidden, $("#paired").hidden] = [false, true];
}

function showChat() {
  [$("#welcome").hidden, $("#paired").hidden] = [true, false];
  if (connection) return;
  connection = new AbortController();
  chatFrame.src = serverUrl.href;
  maintainSession({ performAction, onSession, signal: connection.signal });
}

async function refreshScreen() {
  let userId;
  try {
    userId = await performHandshake();
  } catch (error) {
    // A chat that is already showing reconnects by itself.
    if (!connection) showWelcome("Lense is not answering", error.message, "Try again", refreshScreen);
    return;
  }
  const pairing = await getStoredPairing();
  const openPairingPage = () => openInTab(`extension/pair/${chrome.runtime.id}`);
  if (!pairing) showWelcome("Lense, beside any page", `Pair this browser with ${serverUrl.host}. You confirm it there, in a new tab.`, "Pair with Lense", openPairingPage);
  else if (userId === null) showWelcome("You are signed out", "The panel continues once you have signed in to Lense.", "Sign in", () => openInTab("login"));
  else if (userId !== pairing.person) showWelcome("Someone else is signed in", "This browser was paired by another user. Unpair it to start afresh.", "Unpair", unpairExtension);
  else showChat();
}

/** Unpairing also revokes every site, so that the next user starts with none. */
const unpairExtension = catchErrors(async () => {
  await callApi("DELETE", "browser/pairing").catch((error) => error.status === 401 || Promise.reject(error));
  for (const origin of await getAllowedSites()) await disallowSite(origin);
  await chrome.storage.local.remove("pairing");
});

async function showSites() {
  const entries = (await getAllowedSites()).map((origin) => {
    const entry = $("#site-entry").content.firstElementChild.cloneNode(true);
    entry.querySelector("span").textContent = origin.replace("https://", "");
    Object.assign(entry.querySelector("button"), { ariaLabel: `Remove ${origin}`, onclick: catchErrors(() => disallowSite(origin)) });
    return entry;
  });
  $("#sites ul").replaceChildren(...entries);
}

$("#sites form").onsubmit = async (event) => {
  event.preventDefault();
  const field = event.target.elements.site;
  const site = field.value.trim();
  try {
    if (await allowSite(parseSiteOrigin(site.includes("://") ? site : `https://${site}`))) field.value = "";
  } catch (error) {
    field.setCustomValidity(error.message);
    field.reportValidity();
  }
};
$("#sites input").oninput = ({ target }) => target.setCustomValidity("");

/** The buttons run no server action, so they ask Lense to check the tab's origin and to record a rejection. */
async function getCheckedActiveTab() {
  const tab = await getActiveTab();
  if (tab.url) setDomainLists(await (await callApi("POST", "browser/domain-check", { url: parseSiteOrigin(tab.url) })).json());
  return tab;
}

$("#ask-about").onclick = catchErrors(async () => {
  // Without a session, the question would be sent as an ordinary one, which can start a web search.
  if (!sessionId) throw new Error("The panel is not connected to Lense, so it cannot read this page.");
  await attachToTab(await getCheckedActiveTab());
  chatFrame.focus();
  postToChat({ opening: PAGE_QUESTION_PREFIX });
});

$("#save-page").onclick = catchErrors(async () => {
  const { title } = await runWithLogEntry("save this page", async (log) => uploadFile((await captureTab(await getCheckedActiveTab(), { log })).file, { held: false }));
  showNotice(`Saved “${title}” to your documents.`, "good");
});

$("#unpair").onclick = unpairExtension;
$("#server").textContent = `Paired with ${serverUrl.host}`;
$("#extension-id").textContent = chrome.runtime.id;

addEventListener("message", ({ source, origin, data }) => {
  if (source === chatFrame.contentWindow && origin === serverUrl.origin && data === "ready") postToChat({ session: sessionId });
});
// Signing in or out, and confirming a pairing, each end with one of Lense's pages loading.
chatFrame.addEventListener("load", () => connection && refreshScreen());
chrome.tabs.onUpdated.addListener((_, { status }, { url }) => status === "complete" && url?.startsWith(serverUrl.href) && refreshScreen());
chrome.storage.local.onChanged.addListener((changes) => (changes.pairing ? refreshScreen() : showSites()));
chrome.permissions.onRemoved.addListener(showSites);

refreshScreen();
showSites();
