// Enhancements for pages that also work without JavaScript. Text from users only ever goes into textContent.
"use strict";

// The path that the console is served under, such as "/kurz", or "". The server adds it to the URLs in a page.
const basePath = new URL("..", document.currentScript.src).pathname.slice(0, -1);

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const announce = (text) => (one("#announcer").textContent = text);

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function setCookie(name, value, attributes = "") {
  document.cookie = `${name}=${value}; Path=${basePath || "/"}; SameSite=Lax${location.protocol === "https:" ? "; Secure" : ""}${attributes}`;
}

const getCookie = (name) => document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);

// Time zone

// kurz_zone follows the system's zone, unless the user has picked another.
const systemZone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
if ([undefined, getCookie("kurz_system_zone")].includes(getCookie("kurz_zone"))) setCookie("kurz_zone", systemZone);
setCookie("kurz_system_zone", systemZone);
const zoneIsInURL = new URLSearchParams(location.search).has("tz");

function nameZone(form) {
  for (const hint of all("[data-time] [data-hint]", form)) hint.textContent = `In ${form.elements.zone.value}. ${hint.dataset.hint}`;
}

// Returns a function that formats a time for a datetime-local input, or null if the browser lacks the zone.
function inputFormat(timeZone) {
  const two = "2-digit";
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone, hourCycle: "h23", year: "numeric", month: two, day: two, hour: two, minute: two });
    return (time) => {
      const { year, month, day, hour, minute } = Object.fromEntries(format.formatToParts(time).map(({ type, value }) => [type, value]));
      return `${year.padStart(4, "0")}-${month}-${day}T${hour}:${minute}`;
    };
  } catch {
    return null;
  }
}

// A page that was requested before the cookie was set or changed is in another zone. A form in which a time has
// been typed stays in the zone that it named then.
function moveToZone(form, zone) {
  const fields = all("[data-time]", form).map((field) => all("input", field));
  const format = inputFormat(zone);
  if (!format || form.elements.zone.value === zone || fields.some(([input, , shown]) => input.value !== shown.value)) return;
  for (const [input, stored, shown] of fields.filter(([, stored]) => stored.value)) {
    input.value = format(new Date(stored.value));
    shown.value = input.value;
  }
  form.elements.zone.value = zone;
  nameZone(form);
}
if (!zoneIsInURL) for (const { form } of all("form [name=zone]")) moveToZone(form, getCookie("kurz_zone") ?? systemZone);

// Theme

on("click", "[data-theme-switch]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  // Choosing the system's theme deletes the cookie, so that the page follows the system again.
  setCookie("kurz_theme", root.dataset.theme, `; Max-Age=${root.dataset.theme === system ? 0 : 365 * 86400}`);
});

// Copying

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no clipboard API, except on localhost.
    const holder = element("textarea", text, "unseen");
    button.after(holder);
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    button.focus();
    return copied;
  }
}

on("click", "[data-copy]", async (button) => {
  if (!(await copy(button.dataset.copy, button))) return void prompt("Copy this:", button.dataset.copy);
  announce("Copied");
  const show = (icon, label) => {
    one("use", button).setAttribute("href", icon);
    if (button.lastChild instanceof Text) button.lastChild.data = label;
  };
  show("#i-check", "Copied");
  setTimeout(() => show("#i-copy", "Copy"), 1800);
});

// Menus, notices and keys

function closeMenus(unlessAround) {
  for (const menu of all(".menu[open]")) if (!menu.contains(unlessAround)) menu.open = false;
}
document.addEventListener("click", (event) => closeMenus(event.target));
on("focusin", "a, button, input, select, summary", closeMenus);
document.addEventListener("toggle", (event) => {
  if (event.target.matches(".menu[open]")) one(".popup", event.target).scrollIntoView({ block: "nearest" });
}, true);

on("click", "[data-dismiss]", (button) => button.parentElement.remove());
if (one(".toast")) {
  const text = one(".toast span").textContent;
  announce(text);
  // A long notice, such as a warning, stays for long enough to be read.
  if (!one(".toast form")) setTimeout(() => one(".toast")?.remove(), Math.max(6000, 150 * text.length));
}

const typing = (event) => event.target.matches("input, textarea, select");

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    one(".menu[open] summary")?.focus();
    closeMenus(null);
  } else if (event.key === "/" && !typing(event) && !event.ctrlKey && !event.metaKey && one("#q")) {
    event.preventDefault();
    one("#q").select();
    one("#q").focus();
  }
});

// A URL that is pasted anywhere on the links page goes into the form.
document.addEventListener("paste", (event) => {
  if (!typing(event)) one("#shorten #url")?.focus();
});

// A link into the API reference expands its target.
function expandTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", expandTarget);
expandTarget();

// A long job is done in several requests, each of which answers with the form for the next.
one("form[data-continue]")?.requestSubmit();

// The link form

function emptyRow(row) {
  for (const input of all("input, select", row)) input.value = "";
  one(".error", row)?.remove();
  return row;
}

on("click", "[data-add-row]", (button) => {
  const rows = one("[data-rows]", button.parentElement);
  one("input", rows.appendChild(emptyRow(rows.lastElementChild.cloneNode(true)))).focus();
});

on("click", "[data-remove-row]", (button) => {
  const { form, parentElement: row } = button;
  one("[data-add-row]", row.closest("details")).focus();
  if (row.parentElement.children.length > 1) row.remove();
  else emptyRow(row);
  previewUTM(form);
});

// The server applies the UTM parameters, in links/utm.go. This only previews the result.
function withUTM(form, url, isMain) {
  const [, base, query = "", fragment] = url.match(/^([^?#]*)(?:\?([^#]*))?(.*)$/s);
  let pairs = query ? query.split("&") : [];
  for (const input of all("#utm .grid input", form)) {
    const [name, value, was] = [input.name, input.value.trim(), form.elements[`${input.name}_was`].value];
    const has = new URLSearchParams(query).get(name)?.trim() ?? "";
    const follows = !has || has === was || form.elements.utm_replace.checked || (isMain && value && value !== was);
    if (!(value || was) || has === value || !follows) continue;
    const isNamed = (pair) => `${pair}=`.startsWith(`${name}=`);
    const at = pairs.findIndex(isNamed);
    pairs = pairs.filter((pair) => !isNamed(pair));
    if (value) pairs.splice(at < 0 ? pairs.length : at, 0, new URLSearchParams({ [name]: value }));
  }
  return `${base}${pairs.length ? "?" : ""}${pairs.join("&")}${fragment}`;
}

function previewUTM(form) {
  const preview = one("#utm-preview", form);
  const typed = all("#url, [name=rule_url], [name=variant_url]", form).filter((input) => input.value.trim());
  preview.replaceChildren(...typed.map((input) => element("div", withUTM(form, input.value.trim(), input.id === "url"))));
  preview.hidden = !typed.length || all("#utm input:not([type=checkbox])", form).every((input) => !input.value.trim());
}
// The link's campaign follows utm_campaign, unless the user gave another. Without scripts, links/utm.go does this.
const maxCampaignLength = 128;
on("input", "#utm_campaign", (utm) => {
  const { campaign, utm_campaign_was: was } = utm.form.elements;
  const [before, now] = [utm.dataset.before ?? utm.defaultValue, utm.value.trim()];
  utm.dataset.before = now;
  if (!["", before, was.value].includes(campaign.value.trim())) return;
  campaign.value = now && [...now].length <= maxCampaignLength ? now : campaign.defaultValue;
});
on("input", "#shorten, #edit", (form) => one("#utm", form) && previewUTM(form));

// Import

on("dragover", ".drop", (_, event) => event.preventDefault());
on("drop", ".drop", (zone, event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length === 1) one("input", zone).files = event.dataTransfer.files;
});

on("change", "[data-import] #file", () => one("[data-status].error")?.replaceChildren());

// A browser refuses to read a file that was changed, moved or deleted after it was chosen.
async function isReadable(file) {
  try {
    // A slice of an empty file would not touch the disk.
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}

// Resolves to the HTML that the server answers with, or to "" if the connection breaks.
// Until then it calls showProgress with a text, and with a fraction if one is known.
function sendImport(url, body, showProgress) {
  const request = new XMLHttpRequest(); // Unlike fetch, it reports the progress of an upload.
  // Each event replaces the one before, so only the last complete one matters.
  const lastEvent = () => JSON.parse(request.responseText.split("\n\n").at(-2)?.slice("data: ".length) ?? "{}");
  const streaming = () => request.getResponseHeader("Content-Type") === "text/event-stream";
  const verb = body.get("action") === "import" ? "Importing" : "Checking";

  request.upload.onprogress = ({ loaded, total }) => {
    if (loaded < total) showProgress(`Uploading: ${Math.floor((100 * loaded) / total)}%`, loaded / total);
    else showProgress("Reading the file…");
  };
  request.onprogress = () => {
    const { rows, percent, waiting } = streaming() ? lastEvent() : {};
    if (rows === undefined) return;
    const pause = waiting ? " Waiting, because the server is busy or your rate limit is reached." : "";
    showProgress(`${verb}: ${rows.toLocaleString("en")} ${rows === 1 ? "row" : "rows"} done.${pause} Keep this page open.`, percent && percent / 100);
  };
  return new Promise((resolve) => {
    // An error from before the import began arrives as a plain page.
    request.onloadend = () => resolve(streaming() ? (lastEvent().page ?? "") : request.responseText);
    addEventListener("pagehide", () => request.abort(), { once: true });
    request.open("POST", url);
    request.setRequestHeader("Accept", "text/event-stream");
    request.send(body);
  });
}

// The script sends the form, so that the file stays chosen and the import can follow a dry run.
on("submit", "[data-import]", async (form, event) => {
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  const file = body.get("file");
  const [input, bar, status] = ["#file", "progress", "[data-status]"].map((part) => one(part, form));

  function setBusy(busy) {
    for (const button of all("button", form)) button.disabled = busy;
    bar.hidden = !busy;
  }
  function showProgress(text, fraction) {
    Object.assign(status, { textContent: text, className: "hint" });
    if (fraction === undefined) bar.removeAttribute("value");
    else bar.value = fraction;
  }
  function showError(text) {
    setBusy(false);
    Object.assign(status, { textContent: text, className: "error" });
    input.focus();
  }
  function askForFileAgain() {
    input.value = "";
    showError(`${file.name} was changed or moved after you chose it. Choose it again.`);
  }

  setBusy(true);
  showProgress("Uploading…");
  one("#import-report").replaceChildren();
  one(".alert", form)?.remove();
  // The server would refuse the file unread, and a browser that is still sending may not see its answer.
  if (file.size > form.dataset.maxBytes) return showError(form.dataset.tooLarge);
  if (!(await isReadable(file))) return askForFileAgain();

  const html = await sendImport(form.getAttribute("action"), body, showProgress);
  const page = new DOMParser().parseFromString(html, "text/html");
  if (page.body.dataset.formRefused !== undefined) return showRefusal(page);
  if (!page.getElementById("import-rest")) {
    if (!html && !(await isReadable(file))) return askForFileAgain(); // It changed during the upload.
    return showError(one("[role=alert]", page)?.textContent ?? "The connection broke. Try again: importing a file twice creates no duplicates.");
  }
  for (const id of ["import-rest", "import-report"]) document.getElementById(id).replaceWith(page.getElementById(id));
  (one("#import-rest [aria-invalid]") ?? one("#import-report:not(:empty)") ?? input).focus();
});
