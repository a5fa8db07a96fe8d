import { byId, copyButton, element } from "./dom.js";
import { fromFragment, toFragment } from "./fragment.js";
import { runPython } from "./runtime.js";
import { stepper } from "./stepper.js";

const TITLES = { check: "Check", inspect: "Inspect", steps: "Step through", paths: "Paths", compile: "Bytes and costs" };
const TEXTS = ["text", "utxos", "contract"], CHOICES = ["transaction", "index"];
const CHARACTER_WIDTH = 7.6, TOO_LONG = 4_000_001;

const call = runPython("kforge_script.cli.playground");
let view = "", values = {}, running = false, stale = false;

const chosen = (id) => (/^\d{1,9}$/.test(byId(id).value) ? Number(byId(id).value) : null);
const state = () => Object.fromEntries([
  ...TEXTS.map((id) => [id, byId(id).value]), ...CHOICES.map((id) => [id, chosen(id)]), ["view", view], ["values", values],
]);

// What a link holds is anyone's, so each part is made into the type that is expected.
function load(given) {
  for (const id of [...TEXTS, ...CHOICES]) byId(id).value = String(given[id] ?? "");
  view = String(given.view ?? "");
  values = Object.fromEntries(Object.entries(given.values ?? {}).map(([name, value]) => [name, String(value)]));
  byId("more").open = Boolean(given.utxos || given.contract);
  drawFields([]);
  return update();
}

// Typing outruns Python, so only the newest input waits its turn.
async function update() {
  stale = true;
  if (running) return;
  byId("output").ariaBusy = running = true;
  while (stale) {
    stale = false;
    const share = innerWidth > 900 ? 7 / 12 : 1;
    const width = Math.max(80, Math.floor((share * byId("bench").clientWidth - 44) / CHARACTER_WIDTH));
    const reply = await call("examine", { ...state(), width });
    if (!stale) draw(byId("text").value.trim() ? reply : {});
  }
  byId("output").ariaBusy = running = false;
}

function showError(text) {
  byId("error").hidden = !text;
  byId("error").firstChild.textContent = text ?? "";
}

function draw({ kind, views = [], view: shown, fields = [], lines = [], trace, error }) {
  showError(error);
  byId("bench").classList.toggle("template", kind === "template");
  if (kind === "template") numberLines();
  byId("choice").hidden = !(kind === "transaction" && shown === "steps");
  const hadFocus = byId("views").contains(document.activeElement);
  byId("views").replaceChildren(...views.map((name) =>
    element("button", { "aria-pressed": name === shown, onclick: () => update((view = name)) }, TITLES[name])));
  if (hadFocus) byId("views").querySelector("[aria-pressed=true]")?.focus();
  if (fields.length || !error) drawFields(fields);
  const spans = lines.flatMap((line) => [...line.map(([text, style]) => element("span", { class: style }, text)), "\n"]);
  const printed = element(`pre.panel.lines.${shown ?? ""}`, { tabindex: 0, role: "group", "aria-label": "Output" });
  for (const span of spans) printed.append(span);
  const welcome = element("p.panel.welcome", "See whether a node would take a transaction, what each byte of it is, and why a script fails.");
  byId("result").replaceChildren(trace ? stepper(trace, (other) => update((byId("index").value = other))) : lines.length ? printed : error ? "" : welcome);
}

function numberLines() {
  byId("numbers").textContent = byId("text").value.split("\n").map((_, at) => at + 1).join("\n");
  followScroll();
}

const followScroll = () => (byId("numbers").scrollTop = byId("text").scrollTop);

let drawnFields;
function drawFields(fields) {
  if (drawnFields === (drawnFields = JSON.stringify(fields))) return;
  byId("fields").hidden = !fields.length;
  byId("fields").lastChild.replaceChildren(...fields.map(([name, type, sample]) => {
    const oninput = ({ target }) => update((values[name] = target.value));
    const value = Object.hasOwn(values, name) ? values[name] : "";
    const option = (each) => new Option(each || `${sample} (sample)`, each, false, each === value);
    const control = type === "bool"
      ? element("select", { oninput }, ...["", "false", "true"].map(option))
      : element("input", { placeholder: sample, value, spellcheck: false, oninput });
    return element("label", `${name}: ${type}`, control);
  }));
}

async function followLink() {
  try {
    await load(location.hash ? await fromFragment(location.hash.slice(1)) : state());
  } catch {
    await load({});
    showError("This link is cut short, damaged or too large.");
  }
}

for (const id of [...TEXTS, ...CHOICES]) byId(id).oninput = update;
byId("text").onscroll = followScroll;
byId("text").onpaste = () => CHOICES.forEach((id) => (byId(id).value = ""));
for (const button of byId("examples").querySelectorAll("button")) {
  button.onclick = async () => load({ ...(await call("example", { name: button.dataset.example })), view: button.dataset.view });
}
byId("text").ondrop = async (event) => {
  const [file] = event.dataTransfer.files;
  if (!file) return;
  event.preventDefault();
  // Just enough for Python to refuse one that is too long. A character takes up to four bytes.
  load({ text: (await file.slice(0, 4 * TOO_LONG).text()).slice(0, TOO_LONG) });
};
byId("share").append(copyButton("to this input", async () => new URL(`#${await toFragment(state())}`, location).href, "Copy link"));
addEventListener("hashchange", followLink);
draw({});
followLink();
