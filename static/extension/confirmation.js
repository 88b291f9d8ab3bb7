// The panel's confirmation dialog. Neither a web page nor the server can open or answer it.

const dialog = document.getElementById("question");
const getDialogPart = (name) => dialog.querySelector(`[data-part=${name}]`);
const ENABLE_DELAY_MS = 500; // so that a click meant for the chat does not hit the confirm button

class DeclinedError extends Error {
  declined = true;
}

/** Bidirectional controls and other invisible characters could disguise `text`. */
const escapeFormatCharacters = (text) => text.replace(/\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);

/** Resolves if the user confirms. Throws DeclinedError if they decline or `signal` aborts. */
export function requestConfirmation({ title, subject, reason, confirmLabel, onConfirm = () => true, signal }) {
  return navigator.locks.request(`question-${performance.timeOrigin}`, { signal }, async () => {
    getDialogPart("title").textContent = title;
    getDialogPart("subject").textContent = escapeFormatCharacters(subject);
    getDialogPart("reason").textContent = reason;
    Object.assign(getDialogPart("yes"), { textContent: confirmLabel, disabled: true });
    const enableTimer = setTimeout(() => (getDialogPart("yes").disabled = false), ENABLE_DELAY_MS);
    dialog.showModal();
    const isConfirmed = await new Promise((resolve) => {
      getDialogPart("yes").onclick = () => resolve(onConfirm());
      getDialogPart("no").onclick = dialog.oncancel = () => resolve(false);
      signal?.addEventListener("abort", () => resolve(false));
    }).finally(() => {
      clearTimeout(enableTimer);
      dialog.close();
    });
    if (signal?.aborted) throw new DeclinedError("The user gave no answer, so nothing was done.");
    if (!isConfirmed) throw new DeclinedError("The user declined this. Do not try it another way.");
  });
}
