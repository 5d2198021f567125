// Shows a report's live feed: its clicks, and its figures as they change. This file uses the helpers of console.js
// and analytics.js.
"use strict";

// Makes the node shown equal to fresh, and keeps its elements wherever it can. So focus, scroll positions and open
// details survive. An element with data-keep belongs to a script, and is left alone.
function updateNode(shown, fresh) {
  if (!(shown instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-keep")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    const sameKind = next?.nodeName === child.nodeName && !next.id ? next : null;
    const match = child.id ? one(`:scope > #${CSS.escape(child.id)}`, shown) : sameKind;
    if (match && match === next) next = next.nextSibling;
    else shown.insertBefore(match ?? child, next);
    if (match) updateNode(match, child);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

function showFigures(markup) {
  const fresh = one("#figures", new DOMParser().parseFromString(markup, "text/html"));
  nameCountries(fresh);
  updateNode(one("#figures"), fresh);
  document.dispatchEvent(new Event("figureschange"));
}

function showLiveFeed(card) {
  const shownRows = 6;
  // The server sends the event "beat" every 5 seconds.
  const maxSilence = 12_000;
  const list = one("ol", card);
  const label = one("[data-live-state]", card);
  let source, timer;
  // heardUntil is the time of day up to which the list has every click.
  let heardUntil = card.dataset.since;
  let hasGap = false;
  let isStale = false;

  function setState(text, state = "") {
    label.textContent = text;
    label.dataset.liveState = state;
  }
  // "Listening" promises that the list lacks no click, and that the figures follow it.
  function showConnected() {
    if (isStale) setState("The figures are not updating");
    else setState(one(".gap", list) ? "Resumed" : "Listening", "open");
  }
  function addRow(row) {
    list.prepend(row);
    list.children[shownRows]?.remove();
  }
  function addClick(click) {
    const about = [click.bot && "Bot", click.referrer, countryName(click.country), click.browser, click.system];
    const row = document.createElement("li");
    const link = Object.assign(element("a", click.link, "cut"), { href: basePath + click.href });
    row.append(element("small", click.time), link, element("span", about.filter(Boolean).join(" · ") || "Direct", "cut"));
    addRow(row);
    heardUntil = click.time;
  }
  function addGap(until) {
    // Gaps with no click between them become one.
    const previous = one(".gap:first-child", list);
    const from = previous?.dataset.from ?? heardUntil;
    previous?.remove();
    const row = element("li", `Any clicks from ${from} to ${until} are counted, but not listed.`, "gap");
    row.dataset.from = from;
    addRow(row);
  }
  function beat(time) {
    if (hasGap) addGap(time);
    hasGap = false;
    heardUntil = time;
  }
  function refresh(markup) {
    isStale = false;
    showFigures(markup);
    // A custom range has no feed once its last day is over.
    if (!card.isConnected) disconnect("");
  }

  function disconnect(text) {
    source?.close();
    clearTimeout(timer);
    hasGap = true;
    setState(text);
  }
  function reconnect(text, delay) {
    disconnect(text);
    timer = setTimeout(connect, delay);
  }
  // A proxy can keep a connection open and pass nothing on, which raises no error.
  function expectEvent() {
    clearTimeout(timer);
    timer = setTimeout(() => reconnect("Reconnecting", 0), maxSilence);
  }
  function connect() {
    source?.close();
    // A browser allows six connections to a host, so a hidden tab closes its own.
    if (document.hidden || !card.isConnected) return disconnect("Paused");
    setState(hasGap ? "Reconnecting" : "Connecting");
    source = new EventSource(card.dataset.live);
    expectEvent();
    const handlers = { message: addClick, beat, figures: refresh, stale: () => (isStale = true) };
    for (const [type, handle] of Object.entries(handlers)) {
      source.addEventListener(type, (event) => {
        expectEvent();
        handle(JSON.parse(event.data));
        showConnected();
      });
    }
    // The source is closed after an error status, such as a proxy's while the server restarts.
    source.onerror = () => (source.readyState === EventSource.CLOSED ? reconnect("Unavailable for now", 10_000) : reconnect("Reconnecting", 3000));
  }
  document.addEventListener("visibilitychange", connect);
  addEventListener("pageshow", connect);
  addEventListener("pagehide", () => disconnect("Paused"));
}
all("[data-live]").forEach(showLiveFeed);
