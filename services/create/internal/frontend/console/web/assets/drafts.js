// Keeps a form's input if the server asks to sign in instead of accepting it, and puts it back afterwards.
// The input stays in the tab's own storage, which survives the visit to an identity provider.
// This file uses the helpers of console.js.
"use strict";

const draftKey = "kurz_draft";
const saveDraft = (draft) => sessionStorage.setItem(draftKey, JSON.stringify(draft));
// These belong to one session or one rendering of a form.
const notKept = ["csrf", "nonce", "back"];
const keptInputs = (form) =>
  all("input[name], select[name], textarea[name]", form).filter((input) => !notKept.includes(input.name) && input.type !== "file");

on("submit", ".app form[method=post]", (form) => {
  const inputs = keptInputs(form);
  sessionStorage.removeItem(draftKey);
  if (inputs.every((input) => input.type === "hidden")) return;
  // A password is never stored. Only the fact that there was one is.
  const fields = inputs.map(({ name, type, value, checked }) => ({ name, checked, value: type === "password" ? value && "?" : value }));
  const { user, workspace } = document.body.dataset;
  saveDraft({ action: form.getAttribute("action"), user, workspace, fields });
});

function restoreDraft(form, fields) {
  const sent = (name) => fields.filter((field) => field.name === name);
  for (const rows of all("[data-rows]", form)) {
    const wanted = Math.max(1, sent(one("[name]", rows).name).length);
    while (rows.children.length > wanted) rows.lastElementChild.remove();
    while (rows.children.length < wanted) rows.append(rows.lastElementChild.cloneNode(true));
  }
  let needsPassword = false;
  const inputs = keptInputs(form);
  for (const input of inputs) {
    const field = sent(input.name)[inputs.filter((other) => other.name === input.name).indexOf(input)];
    if (!field) continue;
    const property = ["checkbox", "radio"].includes(input.type) ? "checked" : "value";
    if (input[property] === field[property]) continue;
    // Without its password, a link that was meant to be protected would be open to everybody.
    if (input.type === "password") needsPassword = input.required = true;
    else input[property] = field[property];
    for (let fold = input.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  }
  nameZone(form);
  let text = "Your input was kept, but is not saved yet.";
  if (needsPassword) text += " Enter the password again.";
  if (one("[type=file]", form)) text += " Choose the file again.";
  form.prepend(Object.assign(element("p", text, "note"), { id: "draft", role: "status" }));
  form.scrollIntoView({ block: "nearest" });
}

function useDraft(draft) {
  const { user, workspace, formRefused } = document.body.dataset;
  if (formRefused !== undefined) return saveDraft({ ...draft, refused: true });
  if (!document.body.matches(".app")) return;
  sessionStorage.removeItem(draftKey);
  if (!draft.refused) return;
  if (workspace === draft.workspace) {
    const form = all("form[method=post]").find((form) => form.getAttribute("action") === draft.action);
    if (form) restoreDraft(form, draft.fields);
  } else if (user === draft.user && !draft.switched) {
    // Another tab has switched workspace, and the form must act where it was filled in.
    saveDraft({ ...draft, switched: true });
    const url = new URL(location);
    url.searchParams.set("workspace", draft.workspace);
    location.replace(url);
  }
}

// Shows the server's refusal of a form that was sent by script, and keeps the form's input for after signing in.
function showRefusal(page) {
  document.title = page.title;
  document.body.replaceWith(page.body);
  useDraft(JSON.parse(sessionStorage.getItem(draftKey)));
}

const draft = JSON.parse(sessionStorage.getItem(draftKey));
if (draft) useDraft(draft);
