// The panel's log of actions, newest first. It is not stored.

const MAX_ENTRY_COUNT = 200;
const logList = document.querySelector("#log ol");

/** Runs `action(log)`, which calls `log(description, url)` once it has resolved its target. */
export async function runWithLogEntry(name, action) {
  const entry = document.getElementById("log-entry").content.firstElementChild.cloneNode(true);
  const [title, details, badge] = entry.querySelectorAll("bdi, .hint, .badge");
  const time = new Date().toLocaleTimeString([], { timeStyle: "short" });
  const setBadge = (text, statusClass) => Object.assign(badge, { textContent: text, className: `badge ${statusClass}` });
  const log = (description, url) => {
    title.textContent = description;
    details.textContent = url ? `${time} · ${new URL(url).host}` : time;
  };
  log(name[0].toUpperCase() + name.slice(1));
  setBadge("Working", "accent");
  logList.prepend(entry);
  logList.children[MAX_ENTRY_COUNT]?.remove();
  try {
    const result = await action(log);
    setBadge("Done", "good");
    return result;
  } catch (error) {
    setBadge(error.declined ? "Declined" : "Not done", error.declined ? "warn" : "bad");
    if (!error.declined) details.append(` · ${error.message}`);
    throw error;
  }
}
