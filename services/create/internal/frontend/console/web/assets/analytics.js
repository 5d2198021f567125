// The controls of a report, its country names and its chart's cursor. This file uses the helpers of console.js.
"use strict";

const regions = new Intl.DisplayNames("en", { type: "region" });
const countryName = (code) => (/^[A-Z]{2}$/.test(code) ? regions.of(code) : code);

function nameCountries(root) {
  for (const name of all("[data-country]", root)) name.textContent = countryName(name.dataset.country);
}
nameCountries(document);

// Controls

// Arrow keys change a closed select at every step, so only a choice made with a pointer submits the form at
// once.
let byKeyboard = false;
on("keydown", "[data-period] select", () => (byKeyboard = true));
on("pointerdown", "[data-period] select", () => (byKeyboard = false));
on("change", "[data-period] select", ({ form }) => {
  if (byKeyboard || form.elements.range.value === "custom") form.dataset.changed = "";
  else form.requestSubmit();
});

// Only a zone that the user picked is remembered. One that they left alone may be the UTC of a browser's first page.
on("formdata", "[data-period]", ({ elements: { tz } }, { formData }) => {
  const shown = one("[selected]", tz).value;
  if (tz.value === shown) {
    if (!zoneIsInURL) formData.set("tz", getCookie("kurz_zone") ?? shown);
    return;
  }
  setCookie("kurz_zone", tz.value);
  if (zoneIsInURL) return;
  // Without a zone in this page's address, Back would show it in the new one.
  const here = new URL(location);
  here.searchParams.set("tz", shown);
  history.replaceState(history.state, "", here);
});

// The address gets only what the view uses.
on("formdata", "[data-period]", (_, { formData }) => {
  if (formData.get("range") !== "custom") for (const name of ["from", "to"]) formData.delete(name);
  for (const name of [...formData.keys()]) if (!formData.getAll(name).some(Boolean)) formData.delete(name);
});

// Back can restore a page as it was left, with the controls already set for the page that followed.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of all("[data-period], #chooser-forms form")) {
    form.reset();
    delete form.dataset.changed;
  }
  closeMenus(null);
});

// The chart's cursor. It reads the chart's table at each move, because the live feed changes that.

function addChartCursor(chart) {
  const [plot, tip, line, dot] = [".plot", ".tip", ".cursor line", ".cursor circle"].map((part) => one(part, chart));
  const table = one("table", chart);
  const last = () => table.tBodies[0].rows.length - 1;
  let at = last();

  function show(index) {
    if (last() < 0) return;
    at = Math.max(0, Math.min(last(), index));
    const { cells, dataset } = table.tBodies[0].rows[at];
    const [start, clicks, , ...compared] = [...cells].map((cell) => cell.textContent);
    const names = all("th", table).slice(3);
    const x = `${last() ? (100 * at) / last() : 50}%`;
    for (const [part, name] of [[line, "x1"], [line, "x2"], [dot, "cx"]]) part.setAttribute(name, x);
    dot.setAttribute("cy", `${100 - (100 * dataset.clicks) / chart.dataset.top}%`);
    tip.replaceChildren(
      element("span", start),
      element("b", clicks && `${clicks} ${clicks === "1" ? "click" : "clicks"}`),
      ...compared.map((value, i) => element("span", `${names[i].textContent}: ${value}`, "cut")),
    );
    tip.hidden = false;
    // The tip is beside the cursor, but never sticks out of the chart.
    const cursor = (parseFloat(x) / 100) * plot.clientWidth;
    const left = at > last() / 2 ? cursor - 12 - tip.offsetWidth : cursor + 12;
    tip.style.left = `${Math.max(0, Math.min(plot.clientWidth - tip.offsetWidth, left))}px`;
  }
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    show(Math.round((last() * (event.clientX - box.left)) / box.width));
  });
  plot.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last() }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(next);
    announce([...tip.children].map((part) => part.textContent).join(". "));
  });
  for (const type of ["pointerleave", "blur"]) plot.addEventListener(type, () => (tip.hidden = true));
  document.addEventListener("figureschange", () => tip.hidden || show(at));
}
all("[data-chart]").forEach(addChartCursor);
