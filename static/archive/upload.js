// Uploads selected, dropped and pasted files, one at a time. With data-field, each becomes a hidden input of the enclosing form.
"use strict";
document.addEventListener("DOMContentLoaded", () => {
  const MAX_FILE_MB = 100;
  const dropZone = document.querySelector("[data-upload]");
  const { upload: url, namespace, field: fieldName } = dropZone.dataset;
  const fileInput = dropZone.querySelector("[type=file]"), fileList = dropZone.querySelector("[data-files]");
  const getHeaders = () => ({ "X-CSRFToken": lense.getCsrfToken(), "HX-Request": "true" });
  const isUploading = () => fileList.querySelector("progress");
  let queue = Promise.resolve();

  const sendFile = (file, item) => new Promise((resolve, reject) => {
    if (file.size > MAX_FILE_MB * 2 ** 20) return reject(`This file is larger than ${MAX_FILE_MB} MB. Split it, and add the parts.`);
    const request = new XMLHttpRequest(), body = new FormData(), progressBar = item.querySelector("progress");
    body.append("file", file);
    if (namespace) body.append("namespace", namespace);
    request.upload.onprogress = ({ loaded, total }) => item.isConnected ? progressBar.value = loaded / total : request.abort();
    request.upload.onload = () => progressBar.removeAttribute("value"); // indeterminate while the server parses the file
    request.onloadend = () => {
      const type = request.getResponseHeader("Content-Type") ?? "";
      if (type.includes("json")) resolve(JSON.parse(request.response));
      else if (type.includes("plain")) reject(request.response);
      else if (request.status === 413) reject("The server in front of Lense rejects files this large.");
      else reject(request.status ? "It was not added. Reload the page and try again." : "It could not be sent. Check your connection, and that it is a file, not a directory.");
    };
    request.open("POST", url);
    for (const header of Object.entries(getHeaders())) request.setRequestHeader(...header);
    request.send(body);
  });

  async function uploadFile(file, item) {
    const showResult = (statusClass, note) => {
      item.querySelector("progress").remove();
      item.classList.add(statusClass);
      item.querySelector("[data-note]").textContent = fieldName ? "" : note;
      if (fieldName && note) lense.showToast(item.title = `${file.name}: ${note}`);
    };
    try {
      const { id, notice, deleteUrl } = await sendFile(file, item);
      const deleteDocument = () => fetch(deleteUrl, { method: "POST", headers: getHeaders() });
      if (!item.isConnected) return await deleteDocument();
      if (fieldName) {
        item.append(Object.assign(document.createElement("input"), { type: "hidden", name: fieldName, value: id }));
        item.querySelector("button").addEventListener("click", deleteDocument);
      }
      showResult(notice ? "warn" : "accent", notice);
      if (!fieldName && !notice) item.remove();
      document.body.dispatchEvent(new Event("lense:documents"));
    } catch (reason) {
      if (!item.isConnected) return;
      showResult("bad", reason);
      if (fieldName) item.querySelector("[data-note]").textContent = "· not attached";
    }
  }

  function enqueueFiles(files) {
    for (const file of files) {
      const item = dropZone.querySelector("template").content.firstElementChild.cloneNode(true);
      const nameLabel = item.querySelector("[data-name]"), removeButton = item.querySelector("button");
      nameLabel.textContent = nameLabel.title = file.name;
      removeButton.ariaLabel = `Remove ${file.name}`;
      removeButton.addEventListener("click", () => item.remove());
      if (fieldName) { // the chat page loads no stylesheet for this
        dropZone.style.display = "contents";
        Object.assign(fileList.style, { order: -1, flexBasis: "100%" });
        nameLabel.style.maxInlineSize = "min(12rem, 30vw)";
        item.querySelector("progress").style.inlineSize = "3rem";
        item.style.paddingInlineEnd = 0;
      }
      fileList.append(item);
      queue = queue.then(() => item.isConnected && uploadFile(file, item));
    }
  }

  dropZone.querySelector("[data-choose]").addEventListener("click", () => fileInput.click());
  fileInput.addEventListener("change", () => { enqueueFiles(fileInput.files); fileInput.value = ""; });
  for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    (dropZone.closest("form") ?? dropZone).style.outline = type === "dragover" ? "2px dashed var(--accent)" : "";
    if (type === "drop") enqueueFiles(event.dataTransfer.files);
  });
  document.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Text copied from a word processor comes with an image of the same text.
    if (!files.length || (types.includes("text/plain") && files[0].type.startsWith("image/"))) return;
    event.preventDefault();
    enqueueFiles(files);
  });
  addEventListener("beforeunload", (event) => isUploading() && event.preventDefault());
  dropZone.closest("form")?.addEventListener("lense:sent", () => {
    for (const item of [...fileList.children]) if (!item.querySelector("progress")) item.remove();
  });
  document.addEventListener("submit", (event) => {
    if (!event.target.contains(dropZone) || !isUploading()) return;
    event.preventDefault();
    event.stopPropagation();
    lense.showToast("Wait until the files are attached, then send.");
  }, true);
});
