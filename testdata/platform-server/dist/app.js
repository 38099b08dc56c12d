// @ts-check

/** @typedef {{path: string, bytes: number, topics: string[]}} VaultFile */
/** @typedef {{id: string, kind: "manual" | "scheduled", created: string, files: number, bytes: number}} Backup */
/** @typedef {{product: string, scheduleSeconds: number}} Info */

const POLL_MS = 1000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const kind = /** @type {HTMLSelectElement} */ (byId("kind"));
const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));

/**
 * @template T
 * @param {string} path
 * @param {"GET" | "POST"} [method]
 * @returns {Promise<T>}
 */
async function api(path, method = "GET") {
  const reply = await fetch(`api/${path}`, { method });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => ({}));
  throw new Error(body.error ?? `status ${reply.status}`);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @param {number} bytes */
const size = (bytes) => (bytes < 1024 ? `${bytes} B` : `${(bytes / 1024).toFixed(1)} KiB`);
/** @param {Backup} backup */
const when = (backup) => new Date(backup.created).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
/** @param {Backup} backup */
const count = (backup) => `${backup.files} ${backup.files === 1 ? "file" : "files"}`;
/** @param {unknown} error */
const reason = (error) => (error instanceof Error ? error.message : String(error));

/** @param {VaultFile} file */
function fileRow(file) {
  const name = element("div", "", element("span", "", file.path), element("small", "", file.topics.join(", ")));
  return element("li", "", name, element("span", "quiet", size(file.bytes)));
}

/** @param {Backup} backup */
function backupRow(backup) {
  const button = element("button", "", "Restore");
  button.setAttribute("aria-label", `Restore ${backup.kind} backup of ${when(backup)}`);
  button.onclick = () => confirmRestore(backup);
  const title = element("div", "", when(backup), element("small", "", `${count(backup)}, ${size(backup.bytes)}`));
  const badge = element("span", `badge ${backup.kind}`, backup.kind === "manual" ? "Manual" : "Scheduled");
  const row = element("li", "", title, badge, button);
  row.dataset.id = backup.id;
  return row;
}

/**
 * Rows that have not changed stay in place, so a refresh never takes the focus.
 * @template T
 * @param {"files" | "backups"} id
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} makeRow
 */
function show(id, items, makeRow) {
  const list = byId(id);
  const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
  for (const row of [...list.children]) {
    if (!wanted.has(row.getAttribute("data-key") ?? "")) row.remove();
  }
  [...wanted].forEach(([key, item], index) => {
    const here = list.children.item(index);
    if (here?.getAttribute("data-key") === key) return;
    const row = makeRow(item);
    row.dataset.key = key;
    list.insertBefore(row, here);
  });
  byId(`no-${id}`).hidden = items.length > 0;
}

let refreshes = 0;

async function refresh() {
  const turn = ++refreshes;
  try {
    /** @type {[Info, VaultFile[], Backup[]]} */
    const [info, files, backups] = await Promise.all([api("info"), api("files"), api("backups")]);
    if (turn !== refreshes) return; // a later refresh has fresher data
    const schedule = info.scheduleSeconds ? `backs up every ${info.scheduleSeconds} s` : "no schedule";
    byId("info").textContent = `${info.product} · ${schedule}`;
    show("files", files, fileRow);
    show("backups", backups.filter((backup) => !kind.value || backup.kind === kind.value), backupRow);
  } catch (error) {
    byId("info").textContent = `Cannot refresh (${reason(error)}); trying again`;
  }
}

/**
 * @param {string} path
 * @param {string} verb
 * @param {(backup: Backup) => string} success
 */
async function act(path, verb, success) {
  byId("status").textContent = "";
  byId("error").hidden = true;
  try {
    /** @type {Backup} */
    const backup = await api(path, "POST");
    await refresh();
    byId("status").textContent = success(backup);
  } catch (error) {
    byId("error").textContent = `Could not ${verb}: ${reason(error)}`;
    byId("error").hidden = false;
  }
}

/** @param {Backup} backup */
function confirmRestore(backup) {
  byId("confirm-text").textContent = `The vault goes back to how it was on ${when(backup)}. Later changes are lost.`;
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "restore") return;
    act(`backups/${backup.id}/restore`, "restore", (restored) => `Restored ${count(restored)}.`);
  };
  dialog.showModal();
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

byId("create").onclick = () => act("backups", "back up", (backup) => `Backed up ${count(backup)}.`);
kind.onchange = refresh;
poll();
