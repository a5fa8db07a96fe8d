// The table's page. Python decides everything, and each of its replies is the whole state to show.
import { drawCashier, startCashier } from "./cashier.js";
import { byId, write } from "./dom.js";
import { drawRecord, startRecord } from "./record.js";
import { runPython, showCrash } from "./runtime.js";
import { drawWager, startWager, stopAutoplay } from "./wager.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const IN_PLAY = ["opening", "playing", "waiting", "claiming", "closing"];

const all = (selector) => document.querySelectorAll(selector);
let shown = {};

function draw(state) {
  for (const each of all("[data-stages]")) each.hidden = !each.dataset.stages.split(" ").includes(state.stage);
  for (const each of all("[data-mode]")) each.hidden = each.dataset.mode !== state.mode;
  for (const each of all("[data-if]")) each.hidden = !state[each.dataset.if];
  for (const each of all("[data-text]")) write(each, String(state[each.dataset.text] ?? ""));
  for (const each of all("[data-time]")) write(each, WHEN.format(state[each.dataset.time] ?? 0));
  for (const each of all("[data-title]")) each.title = state[each.dataset.title] ?? "";
  document.body.dataset.stage = state.stage;
  if (state.stage !== "playing") byId("leaving-dialog").close();
  drawCashier(state, shown);
  drawWager(state, shown);
  drawRecord(state);
  if (state.download) download(state.download);
  if (state.stage !== shown.stage && shown.stage && !document.querySelector("dialog[open]")) {
    byId(state.stage === "playing" ? "game" : "card").focus({ preventScroll: true });
  }
  shown = state;
}

function download({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A frame around the page could lay its own buttons over ours, and a static host cannot forbid one.
if (top !== self) throw new Error("The table does not run inside another page.");

const call = runPython("kforge_script.web.browser.table", draw);

async function act(method, args) {
  const { error } = await call(method, args);
  byId(shown.stage === "playing" ? "refusal" : "card-error").textContent = error ?? "";
  return !error;
}

for (const button of all("[data-call]")) button.onclick = () => act(button.dataset.call);
for (const button of all("[data-opens]")) button.onclick = () => byId(button.dataset.opens).showModal();
for (const button of all("[data-closes]")) button.onclick = () => button.closest("dialog").close();

// A page cannot tell a closing tab from a reload, nor finish a close as it goes. So it makes no more
// bets and asks, while the worker sees the last one through. A player who stays is offered a way out.
addEventListener("beforeunload", (event) => {
  if (shown.mode !== "real" || !IN_PLAY.includes(shown.stage) || shown.forfeitAt) return;
  stopAutoplay();
  event.preventDefault();
  setTimeout(() => shown.stage === "playing" && byId("leaving-dialog").showModal());
});

startWager(call);
startRecord(call);
startCashier(call, act);
// This error has a place of its own, as the practice table's first quote would write over it.
call("start").then(({ error }) => error && showCrash(error));
