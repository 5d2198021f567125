// Selects rows, and sends the steps of a bulk change one after another. This file uses the helpers of console.js.
"use strict";

// Selecting

const rowBoxes = () => all("input[form=selection]");

function showSelection() {
  const page = one("#select-page");
  if (!page) return;
  const ticked = rowBoxes().filter((box) => box.checked).length;
  page.checked = ticked === rowBoxes().length;
  page.indeterminate = ticked > 0 && !page.checked;
  const everything = one("#select-all").checked;
  one("#selected").textContent = ticked && !everything ? `${ticked} selected` : "This page";
  return everything ? "All links that match are selected" : `${ticked} selected`;
}

on("change", "#select-page, #select-all, input[form=selection]", (changed) => {
  if (changed.matches("#select-page, #select-all")) for (const box of rowBoxes()) box.checked = changed.checked;
  if (!changed.checked) one("#select-all").checked = false;
  announce(showSelection());
});
addEventListener("pageshow", showSelection);

// Shift and a click also ticks the rows between this one and the one that was clicked before.
let lastTicked;
on("click", "input[form=selection]", (box, event) => {
  const boxes = rowBoxes();
  const ends = [boxes.indexOf(box), boxes.indexOf(event.shiftKey && lastTicked ? lastTicked : box)];
  for (const between of boxes.slice(Math.min(...ends), Math.max(...ends))) between.checked = box.checked;
  boxes[Math.max(...ends)].checked = box.checked;
  lastTicked = box;
});

// Enter would press the form's first button, whichever action that is.
on("keydown", "#selection :is([type=checkbox], select), input[form=selection]", (_, event) => {
  if (event.key === "Enter") event.preventDefault();
});
on("keydown", "#selection .panel input", (input, event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  one(".primary", input.closest(".panel")).click();
});

// Running a job

const jobState = () => one("#job-state").dataset;

// The address gets the job's progress, so that a reload or a restored tab can continue it. The refused links
// are too many for an address, and are kept in the tab's history.
function rememberJob() {
  history.replaceState({ refused: one("#refused").outerHTML }, "", jobState().resumeHref);
}

const parsePage = (html) => new DOMParser().parseFromString(html, "text/html");

function showJobError(text) {
  one("#job-state .alert")?.remove();
  one("#job-state").prepend(Object.assign(element("p", text, "alert"), { role: "alert" }));
}

// Resolves to the seconds to wait before the next step, or to undefined if none is to be sent.
async function sendStep(form) {
  let response, page;
  try {
    response = await fetch(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form)) });
    page = parsePage(await response.text());
  } catch {
    return showJobError("The connection broke. It is safe to continue.");
  }
  // The session has ended or was replaced. The page's address leads back here after signing in.
  if (page.body.dataset.formRefused !== undefined) return location.reload();
  const state = page.getElementById("job-state");
  if (!state) {
    if (response.status === 429) return response.headers.get("Retry-After") ?? 1;
    return showJobError(one("[role=alert]", page)?.textContent ?? `The server answered ${response.status}. It is safe to continue.`);
  }
  const parts = state.dataset.stage === "running" ? ["job-state", "refused"] : ["job"];
  for (const id of parts) document.getElementById(id).replaceWith(page.getElementById(id));
  rememberJob();
  announce(one("#job-status")?.textContent ?? "");
  return state.dataset.wait;
}

let stopJob = () => {};

async function runJob(form, wait) {
  const stop = one("button[data-stop]", form);
  let stopped = false;
  let endWait = () => {};
  // The step that is under way is finished first, so that the numbers shown are true.
  stopJob = () => {
    stopped = true;
    stop.textContent = "Stopping…";
    endWait();
  };
  form.dataset.running = "";
  stop.textContent = "Stop";
  stop.focus();
  while (wait !== undefined && !stopped) {
    // A tab in the background delays even a timer of 0 seconds.
    if (wait > 0) await new Promise((resolve) => setTimeout((endWait = resolve), wait * 1000));
    if (!stopped) wait = await sendStep(form);
  }
  delete form.dataset.running;
  one(form.isConnected ? "button[data-resume]" : "#job-status")?.focus();
}

// The first click of a double click can put another button under the pointer: Stop in place of Continue, the next
// row's Restore, or the button that confirms. A repeated rename would warn of a merge with its own result.
// So these buttons ignore a second click.
on("click", "#job-form button, #links .fixed button, #tags-in-use button", (button, event) => {
  if (event.detail > 1) event.preventDefault();
  else if (button.matches("[data-stop]")) stopJob();
});
addEventListener("pagehide", () => stopJob());
on("submit", "#job-form", (form, event) => {
  if (jobState().stage !== "running") return;
  event.preventDefault();
  if (form.dataset.running === undefined) runJob(form, 0);
});

if (one("#job")) {
  if (history.state?.refused && !one("#refused table")) one("#refused").replaceWith(one("#refused", parsePage(history.state.refused)));
  rememberJob();
  if (jobState().wait !== undefined) runJob(one("#job-form"), jobState().wait);
}
