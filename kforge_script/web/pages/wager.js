// Choosing a bet and making it, by hand or many in a row.
import { byId, write } from "./dom.js";

const AUTOPLAY_PAUSE = 120, FIELDS = ["stake", "chance", "multiplier"];

let call, state = {}, betting = false, autoplay = null, latest, quoted;

const wager = () => ({ stake: byId("stake").value, chance: byId("chance").value });

// `quoted` resolves to whether the fields make a bet, once they agree with each other.
const quote = (source) => (quoted = drawQuote(source));

async function drawQuote(source) {
  if (state.stage !== "playing") return false;
  const multiplier = source === "multiplier" ? byId("multiplier").value : null;
  const { quote = {} } = await call("quote", { ...wager(), multiplier });
  if (quote.chance) byId("chance").value = quote.chance;
  if (multiplier === null) byId("multiplier").value = quote.multiplier ?? "";
  byId("win").textContent = quote.gain ?? "";
  byId("refusal").textContent = quote.refusal ?? "";
  byId("stopped").textContent = "";
  byId("go").ariaDisabled = Boolean(quote.refusal);
  for (const id of FIELDS) byId(id).ariaInvalid = id === quote.field;
  if (source !== "slider") moveSlider(parseFloat(byId("chance").value) || 0);
  return !quote.refusal;
}

function moveSlider(chance) {
  byId("slider").value = chance;
  byId("slider").style.setProperty("--chance", byId("slider").value / 100);
}

// A second press is dropped and never queued, so that a slow house cannot pile up bets.
async function bet(terms) {
  if (betting) return false;
  betting = true;
  const slow = setTimeout(() => (byId("gain").textContent = "Waiting for the house…"), 700);
  const { error, stopped, stage } = await call("bet", terms);
  clearTimeout(slow);
  drawOutcome(latest);
  betting = false;
  byId("refusal").textContent = error ?? "";
  byId("stopped").textContent = stopped ? `Autoplay stopped: ${stopped}.` : "";
  return !error && !stopped && stage === "playing";
}

async function playMany() {
  const terms = { ...wager(), stop_loss: byId("stop-loss").value, since: state.kept + state.rows.length };
  const run = (autoplay = { left: byId("count").valueAsNumber });
  while (autoplay === run && run.left > 0) {
    drawButton();
    if (!(await bet(terms))) break;
    if (--run.left) await new Promise((done) => setTimeout(done, AUTOPLAY_PAUSE));
  }
  if (autoplay === run) stopAutoplay();
}

export function stopAutoplay() {
  autoplay = null;
  drawButton();
}

function drawButton() {
  const auto = byId("auto").checked;
  byId("go").textContent = autoplay ? `Stop (${autoplay.left} left)` : auto ? "Start autoplay" : "Roll";
  byId("go").classList.toggle("stop", autoplay !== null);
  byId("auto-fields").hidden = byId("count").disabled = byId("stop-loss").disabled = !auto;
}

function drawOutcome(row) {
  byId("outcome").className = byId("marker").className = row ? (row.won ? "won" : "lost") : "";
  write(byId("roll"), row?.roll ?? "?");
  write(byId("gain"), row ? `${row.won ? "Won" : "Lost"} ${row.gain.slice(1)} KAS` : "A roll under your chance wins");
  byId("marker").hidden = !row;
  byId("marker").style.left = `${row?.roll ?? 50}%`;
}

export function drawWager(next, before) {
  state = next;
  byId("go").disabled = byId("cash-out").disabled = state.stage !== "playing";
  if (state.rows.length || !before.stage || (latest && !state.kept)) drawOutcome((latest = state.rows.at(-1)));
  if (state.rows.length && !matchMedia("(prefers-reduced-motion: reduce)").matches) {
    byId("roll").animate({ scale: [latest.won ? 1.14 : 0.94, 1] }, { duration: 180, easing: "ease-out" });
  }
  if (state.stage !== "playing") stopAutoplay();
  else if (before.stage !== "playing") quote();
}

export function startWager(python) {
  call = python;
  // Whoever changes the bet no longer means the one that autoplay is making.
  for (const id of FIELDS) byId(id).oninput = () => { stopAutoplay(); quote(id); };
  byId("slider").oninput = ({ target }) => {
    moveSlider((byId("chance").value = Math.min(98, Math.max(0.5, target.value))));
    stopAutoplay();
    quote("slider");
  };
  for (const button of document.querySelectorAll("[data-factor]")) {
    button.onclick = async () => {
      stopAutoplay();
      const { stake } = await call("scaled", { stake: byId("stake").value, factor: Number(button.dataset.factor) });
      byId("stake").value = stake ?? byId("stake").value;
      quote();
    };
  }
  byId("manual").onchange = byId("auto").onchange = byId("stop-loss").oninput = stopAutoplay;
  byId("wager").onsubmit = async (event) => {
    event.preventDefault();
    if (autoplay) return stopAutoplay();
    if (!(await quoted) || autoplay) return;
    if (byId("auto").checked) playMany();
    else bet(wager());
  };
  drawButton();
}
