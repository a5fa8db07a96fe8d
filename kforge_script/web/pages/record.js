// The bets so far: the latest rolls, the history, the plot of profit, and how one roll came about.
import { byId, copyButton, element } from "./dom.js";

const PAGE = 10, PLOT = { width: 600, height: 200, margin: 12 };

const rows = [];
let call, page = 0;

const tone = (row) => (row.won ? "won" : "lost");

export function drawRecord({ kept, rows: added, profit }) {
  if (kept === rows.length && !added.length) return;
  rows.length = kept;
  for (const row of added) rows.push(row);
  page = 0;
  byId("profit").className = profit?.startsWith("+") ? "won" : "lost";
  byId("recent").replaceChildren(...rows.slice(-PAGE).reverse().map((row) =>
    element(`button.${tone(row)}`, { type: "button", tabindex: -1, "aria-label": `${row.roll}, ${tone(row)}`, onclick: () => explain(row) }, row.roll)));
  drawHistory();
  drawPlot();
}

function drawHistory() {
  const end = rows.length - page * PAGE, cell = (text) => element("td", text);
  byId("history").replaceChildren(...rows.slice(Math.max(0, end - PAGE), end).reverse().map((row) =>
    element(`tr.${tone(row)}`, { onclick: () => explain(row) },
      cell(element("button.link", { "aria-label": `Check bet ${row.round}` }, row.round)),
      cell(row.stake), element("td.wide", `${row.multiplier}×`), cell(row.chance), cell(row.roll), cell(row.gain))));
  byId("no-bets").hidden = rows.length > 0;
  byId("paging").hidden = rows.length <= PAGE;
  byId("newer").ariaDisabled = page === 0;
  byId("older").ariaDisabled = end <= PAGE;
}

function drawPlot() {
  const { width, height, margin } = PLOT, columns = Math.min(rows.length, width);
  const profits = Array.from({ length: columns }, (_, at) => rows[Math.ceil(((at + 1) * rows.length) / columns) - 1].plotted);
  const high = Math.max(0, ...profits), span = high - Math.min(0, ...profits);
  const y = (profit) => (span ? margin + ((high - profit) / span) * (height - 2 * margin) : height / 2);
  const line = profits.map((profit, at) => `L${((at + 1) * width) / columns},${y(profit)}`).join("");
  const plot = byId("plot");
  // The area closes beyond the right edge, where its outline does not show.
  for (const path of plot.querySelectorAll("path")) path.setAttribute("d", `M0,${y(0)}${line}h20V${y(0)}`);
  plot.querySelector("rect").setAttribute("height", y(0) + 10);
  for (const end of ["y1", "y2"]) plot.querySelector("line").setAttribute(end, y(0));
}

async function explain({ round }) {
  const { explained: bet } = await call("explain", { round });
  if (!bet) return;
  const value = (name, hex, ...shown) => element("p.address", element("code", ...(shown.length ? shown : [hex])), copyButton(name, hex));
  const step = (...parts) => element("li", ...parts);
  byId("bet-title").textContent = `Bet ${round}: ${tone(bet)} ${bet.gain.slice(1)} KAS`;
  byId("proof").replaceChildren(
    step("Before you bet, the house signed this hash of its seed.", value("the commitment", bet.commitment)),
    step(`Your browser then drew a seed of its own, and staked ${bet.stake} KAS at ${bet.multiplier}×.`, value("your seed", bet.playerSeed)),
    step("The house showed its seed, which matches the hash.", value("the house's seed", bet.houseSeed)),
    step("This channel's id keeps the seeds from counting anywhere else.", value("the channel's id", bet.channel)),
    step("BLAKE3 of ", element("code", bet.domain), ", the id, the house's seed and yours is:",
      value("the hash", bet.digest, element("mark", bet.digest.slice(0, 4)), bet.digest.slice(4))),
    step("Its first two bytes, lowest first, are ", element("b", bet.number), ` of 65,536, shown as ${bet.roll}. That is `,
      element("b", `${bet.won ? "" : "not "}under ${bet.threshold}`), `, your chance of ${bet.chance}%.`),
  );
  byId("bet-dialog").showModal();
}

export function startRecord(python) {
  call = python;
  const turn = (pages) => () => drawHistory((page = Math.max(0, Math.min(Math.ceil(rows.length / PAGE) - 1, page + pages))));
  byId("newer").onclick = turn(-1);
  byId("older").onclick = turn(1);
  drawPlot();
}
