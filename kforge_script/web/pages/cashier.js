// All that comes before and after the bets: choosing a house and a node, the deposit, and the log.
import { byId, copyButton, element } from "./dom.js";
import { encode } from "./vendor/uqr/index.js";

function qrCode(text) {
  const { size, data } = encode(text, { border: 3, ecc: "M" });
  const squares = data.flatMap((row, y) => row.map((dark, x) => (dark ? `M${x},${y}h1v1h-1z` : "")));
  const looks = { viewBox: `0 0 ${size} ${size}`, role: "img", "aria-label": "The deposit address as a QR code", "shape-rendering": "crispEdges" };
  return element("svg", looks, element("path", { d: squares.join("") }));
}

export function drawCashier(state, before) {
  const changed = (name) => JSON.stringify(state[name]) !== JSON.stringify(before[name]);
  if (state.address && changed("address")) {
    byId("qr").replaceChildren(qrCode(state.address));
    byId("wallet-link").href = state.address;
  }
  if (changed("terms")) {
    const term = ([name, value]) => element("div", element("dt", name), element("dd", value));
    byId("terms").replaceChildren(...Object.entries(state.terms ?? {}).map(term));
  }
  if (changed("log")) byId("log").replaceChildren(...state.log.map((text) => element("li", text)));
  if (changed("stage")) byId("card-error").textContent = "";
  if (state.stage === "deposit" && changed("stage")) byId("amount").value = "";
  byId("depth").value = state.depth ?? 0;
}

function submitTo(dialog, send) {
  const form = dialog.querySelector("form"), button = form.querySelector(".primary");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = true;
    const { error } = await send(Object.fromEntries(new FormData(form)));
    button.ariaDisabled = false;
    form.querySelector(".error").textContent = error ?? "";
    if (!error) dialog.close();
  };
  return form;
}

export async function startCashier(call, act) {
  byId("copy-address").append(copyButton("the deposit address", () => byId("address").textContent));
  byId("take-over").onclick = () => act("start", { take_over: true });
  byId("leave").onclick = byId("done").onclick = () => act("again", { stay: false });
  byId("give-up").onclick = async () => (await act("recovery_file")) && act("again", { stay: false });
  byId("amount").onchange = ({ target }) => act("play_with", { amount: target.value });
  byId("for-real").onclick = () => byId("connect-dialog").showModal();
  submitTo(byId("node-dialog"), (fields) => call("change_node", fields));
  const form = submitTo(byId("connect-dialog"), (fields) => {
    navigator.storage?.persist(); // Otherwise a browser that is short of space may drop the keys.
    return call("connect", fields);
  });

  // A link may fill in the house and the node, but never where the winnings go.
  const link = new URLSearchParams(location.hash.slice(1) || location.search);
  const { besideHouse } = await (await fetch("site.json")).json();
  form.house.value ||= link.get("house") ?? (besideHouse ? new URL(".", location).href : "");
  form.node.value ||= link.get("node") ?? "";
  byId("node-from-link").hidden = !link.has("node");
  form.node.oninput = () => (byId("node-from-link").hidden = true);
  if (link.has("house") && (await call("poll")).mode === "play") byId("connect-dialog").showModal();
}
