"use strict";
// Text from the trace only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("trace").textContent);
const ROW_HEIGHT = 20;
const SNAPSHOT_EVERY = 256;
const TOKENS = /#.*|"[^"]*"|\[[^\]]*\]|\s+|[^\s"#[{}]+|./g;
const KEYWORDS = /^(Op(If|NotIf|Else|EndIf)|param|state|option|branch|import|fragment|when|otherwise|end|require|redundant|->)$/;

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const write = (id, text) => (byId(id).textContent = text);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}
const span = (className, ...children) => element("span", className, ...children);

// The run, unpacked from its tables.

const shapes = trace.shapes.map(([text, kind, size, depth, word]) => ({ text, kind, size, depth, word }));
const shapeAt = (row) => shapes[trace.lines[row]];
const total = trace.steps.length;
const offsets = [], stages = [], rows = [], units = [], snapshots = [];
const stepOfRow = new Map(), stepsOfLine = new Map();
const lineKey = (word) => word && `${word[0]}:${word[1]}`;

function applyStep(stacks, step) {
  trace.effects[trace.steps[step]][2].forEach(([popped, rolled, pushed], which) => {
    const stack = stacks[which];
    stack.length -= popped;
    if (rolled !== null) stack.splice(-1 - rolled, 1);
    stack.push(...pushed);
  });
}

function unpack() {
  let offset = 0, stage = "", row = 0, used = 0;
  for (const index of trace.lines) {
    if (shapes[index].kind === "stage") [offset, stage] = [0, shapes[index].text];
    offsets.push(offset);
    stages.push(stage);
    offset += shapes[index].size;
  }
  const stacks = [[...trace.initial], []];
  trace.steps.forEach((effect, step) => {
    rows.push((row += trace.effects[effect][0]));
    units.push((used += trace.effects[effect][1]));
    stepOfRow.set(row, step);
    const key = lineKey(shapeAt(row).word);
    if (key) (stepsOfLine.get(key) ?? stepsOfLine.set(key, []).get(key)).push(step);
    if (step % SNAPSHOT_EVERY === 0) snapshots.push(stacks.map((stack) => [...stack]));
    applyStep(stacks, step);
  });
}

function stacksAfter(step) {
  const start = Math.floor(step / SNAPSHOT_EVERY);
  const stacks = snapshots[start].map((stack) => [...stack]);
  for (let at = start * SNAPSHOT_EVERY; at <= step; at++) applyStep(stacks, at);
  return stacks;
}

function cell(index) {
  const [item, name] = trace.cells[index];
  const [hex, size, reading] = trace.items[item];
  return { item, name, hex, size, reading };
}

// Lists that draw only the rows in view.

function virtualList(id, length, drawRow) {
  const view = byId(id), sheet = view.appendChild(element("div", ""));
  function draw() {
    sheet.style.height = `${length() * ROW_HEIGHT}px`;
    const first = Math.max(0, Math.floor(view.scrollTop / ROW_HEIGHT) - 5);
    const end = Math.min(length(), first + Math.ceil(view.clientHeight / ROW_HEIGHT) + 10);
    const drawn = [];
    for (let index = first; index < end; index++) {
      drawn.push(drawRow(index));
      drawn.at(-1).style.top = `${index * ROW_HEIGHT}px`;
    }
    sheet.replaceChildren(...drawn);
  }
  view.addEventListener("scroll", draw);
  addEventListener("resize", draw);
  return function reveal(index) {
    sheet.style.height = `${length() * ROW_HEIGHT}px`;
    const top = index * ROW_HEIGHT - view.scrollTop, margin = 2 * ROW_HEIGHT;
    if (top < margin || top > view.clientHeight - margin) view.scrollTop += top - view.clientHeight / 2;
    draw();
  };
}

let current = 0, file = 0;
const failedStep = trace.failure?.step ?? null;

function listRow(gutter, steps, ...children) {
  const row = element("div", "row", span("gutter", gutter), ...children);
  row.classList.toggle("current", steps.includes(current));
  row.classList.toggle("failing", steps.includes(failedStep));
  row.classList.toggle("ran", steps.length > 0);
  if (steps.length) row.onclick = () => go(steps.find((step) => step > current) ?? steps[0]);
  return row;
}

function scriptRow(index) {
  const { text, kind, depth } = shapeAt(index);
  if (kind === "stage") return element("div", "row stage", text);
  const steps = stepOfRow.has(index) ? [stepOfRow.get(index)] : [];
  const row = listRow(offsets[index], steps, "  ".repeat(depth), span(kind, text));
  row.classList.toggle("skipped", !steps.length);
  return row;
}

function tokenKind(token) {
  if (KEYWORDS.test(token)) return "flow";
  if (/^["\d]/.test(token)) return "push";
  return { "#": "comment", "[": "picture", $: "named", "@": "named" }[token[0]] ?? "";
}

function sourceRow(index) {
  const word = shapeAt(rows[current]).word, here = word?.[0] === file && word[1] === index;
  const tokens = [...trace.files[file][1][index].slice(0, 2000).matchAll(TOKENS)].map((token) => {
    // The gaps that align pictures in an editor would push them out of this narrower view.
    if (!token[0].trim()) return token.index ? token[0].slice(0, 2) : token[0].length > 32 ? "    " : token[0];
    return span(here && token.index === word[2] ? "word" : tokenKind(token[0]), token[0]);
  });
  return listRow(index + 1, stepsOfLine.get(`${file}:${index}`) ?? [], ...tokens);
}

const revealScript = virtualList("script", () => trace.lines.length, scriptRow);
const revealSource = virtualList("source", () => trace.files[file]?.[1].length ?? 0, sourceRow);

// The panels.

const shortHex = (hex) => (hex.length > 20 ? `${hex.slice(0, 12)}…${hex.slice(-6)}` : hex);
const smallHex = (hex) => (hex ? `0x${hex}` : "empty");

function itemRow(index, depth, mark) {
  const { name, hex, size, reading } = cell(index), whole = hex.length === 2 * size;
  const shown = size <= 8 ? smallHex(hex) : whole ? shortHex(hex) : `${hex.slice(0, 14)}…`;
  const detail = span("dim", ` ${size <= 8 ? shown : hex.slice(0, 80)}`);
  const value = reading ? span("", span("push", reading), detail) : span("", shown);
  const label = span("named", name);
  label.title = name;
  const row = element("div", `item ${mark}`, span("dim", depth), label, value, span("dim", `${number(size)} B`));
  row.onclick = ({ target }) => {
    const open = row.querySelector(".whole");
    if (!open) row.append(span("whole", whole ? hex || "empty" : `${hex}… (the page keeps only its start)`));
    else if (target !== open) open.remove();
  };
  return row;
}

function drawStack(id, stack, pushed) {
  const blamed = current === failedStep ? trace.failure.values : [];
  const drawn = [...stack].reverse().map((index, depth) => {
    const operand = depth < blamed.length && blamed.includes(index);
    return itemRow(index, depth, operand ? "operand" : depth < pushed ? "new" : "");
  });
  byId(id).replaceChildren(...(drawn.length ? drawn : [element("div", "empty", "empty")]));
}

// The items that a step took and did not put back.
function drawTaken([popped, , pushed]) {
  const before = current ? stacksAfter(current - 1)[0] : trace.initial;
  const back = new Set(pushed.map((index) => cell(index).item));
  const taken = before.slice(before.length - popped).filter((index) => !back.has(cell(index).item));
  const mark = current === failedStep ? "operand" : "taken";
  byId("taken").replaceChildren(...taken.reverse().map((index) => itemRow(index, "", mark)));
  byId("taken-title").hidden = !taken.length;
}

function drawWitnessCursor(row) {
  const stage = stages[row], parts = trace.witness;
  let active = -1, within = 0;
  if (stage === "signature script") active = parts.findIndex((part) => offsets[row] < part.offset + part.size);
  else if (stage !== "output script" && parts.at(-1)?.name === "redeem_script") {
    active = parts.length - 1;
    within = offsets[row] / parts[active].size;
  }
  [...byId("witness").children].forEach((part, index) => part.classList.toggle("current", index === active));
  byId("strip").querySelector("i")?.remove();
  if (active >= 0) byId("strip").children[active].appendChild(element("i", "")).style.left = `${100 * within}%`;
}

function drawMeter() {
  const cost = units[current] - (units[current - 1] ?? 0), full = trace.limit ?? units.at(-1);
  const limit = trace.limit === null ? "" : ` of ${number(trace.limit)}`;
  write("units", `${cost ? `+${number(cost)} → ` : ""}${number(units[current])}${limit} units`);
  byId("used").style.width = `${Math.min(100, (100 * units[current]) / (full || 1))}%`;
  byId("used").classList.toggle("over", units[current] > full);
  for (const end of ["x1", "x2"]) byId("cursor").setAttribute(end, (1000 * (current + 0.5)) / total);
}

function go(step) {
  current = Math.max(0, Math.min(total - 1, step));
  const row = rows[current], word = shapeAt(row).word, [stack, altStack] = stacksAfter(current);
  const [change, altChange] = trace.effects[trace.steps[current]][2];
  byId("slider").value = current;
  write("position", `step ${number(current).padStart(number(total - 1).length)} / ${number(total - 1)}`);
  write("stage", `byte ${number(offsets[row])}`);
  write("depth", `${count(stack.length, "item")}, top first`);
  write("place", word ? `${trace.files[word[0]][0]}:${word[1] + 1}` : `none for the ${stages[row]}`);
  file = word?.[0] ?? file;
  revealScript(row);
  revealSource(word?.[1] ?? 0);
  drawStack("stack", stack, change[2].length);
  drawStack("alt-stack", altStack, altChange[2].length);
  byId("alt-title").hidden = byId("alt-stack").hidden = !altStack.length;
  drawTaken(change);
  drawWitnessCursor(row);
  drawMeter();
}

function goByLine(direction) {
  const key = (step) => lineKey(shapeAt(rows[step]).word) ?? step;
  let step = current + direction;
  while (step > 0 && step < total - 1 && key(step) === key(current)) step += direction;
  go(step);
}

// What is drawn once.

function comparedRow(index, position, values) {
  const { name, hex, size, reading } = cell(index), relation = trace.failure.relation;
  const other = relation === "equal" && size > 8 ? cell(values[1 - position]).hex : hex;
  let same = 0;
  while (same < hex.length && hex.slice(same, same + 2) === other.slice(same, same + 2)) same += 2;
  const start = same < hex.length && same > 100 ? same - 20 : 0, end = start + 160;
  const bytes = [start ? "…" : "", hex.slice(start, Math.min(same, end)), element("mark", "", hex.slice(same, end))];
  const long = [...bytes, end < 2 * size ? "…" : "", span("dim", ` ${reading}`)];
  const value = size > 8 ? long : [`${reading} `, span("dim", smallHex(hex))];
  const lead = position && relation ? `must ${relation}` : "the value";
  return [span("dim", lead), span("named", name), span("value", ...value)];
}

function drawHeader() {
  const { failure } = trace;
  document.body.className = trace.outcome;
  for (const id of ["outcome", "template", "branch"]) write(id, trace[id]);
  write("subject", trace.transaction ? `${trace.subject} of ${shortHex(trace.transaction)}` : trace.subject);
  write("requirement", failure?.requirement ? `Requirement “${failure.requirement}” fails` : "");
  byId("compared").append(...(failure?.values ?? []).flatMap(comparedRow));
  byId("remarks").append(...trace.remarks.map((text) => element("p", "", text)));
  byId("reason").hidden = !trace.remarks.length;
  byId("to-failure").hidden = failedStep === null;
}

function drawWitness() {
  for (const { name, offset, size, width, value, note } of trace.witness) {
    const cells = [span("dim", offset), span("named", name), span("", value), span("dim", `${number(size)} B`)];
    const row = element("div", "part", ...cells, ...(note ? [span("note", note)] : []));
    const segment = byId("strip").appendChild(element("div", ""));
    segment.style.flexGrow = width;
    segment.title = name;
    row.title = value;
    byId("witness").append(row);
  }
  const end = trace.witness.at(-1);
  write("witness-size", count(end ? end.offset + end.size : 0, "byte"));
  for (const [name, value] of trace.facts) {
    byId("facts").appendChild(element("div", "fact", span("named", name), span("", value))).title = value;
  }
  byId("facts").hidden = !trace.facts.length;
  byId("strip").hidden = !end;
}

function drawCurve() {
  const columns = Math.min(total, 500), points = ["0,100"];
  for (let column = 0; column < columns; column++) {
    const y = 100 - (100 * units[Math.ceil(((column + 1) * total) / columns) - 1]) / (units.at(-1) || 1);
    points.push(`${(1000 * column) / columns},${y}`, `${(1000 * (column + 1)) / columns},${y}`);
  }
  byId("curve").setAttribute("points", `${points.join(" ")} 1000,100`);
}

function listen() {
  const toFailure = () => go(failedStep ?? current);
  const forward = (event) => (event.shiftKey ? goByLine(1) : go(current + 1));
  const back = (event) => (event.shiftKey ? goByLine(-1) : go(current - 1));
  const first = () => go(0), last = () => go(total - 1);
  const keys = {
    arrowright: forward, arrowdown: forward, j: forward, arrowleft: back, arrowup: back, k: back,
    home: first, end: last, pagedown: () => go(current + 20), pageup: () => go(current - 20), f: toFailure,
  };
  for (const [id, action] of Object.entries({ first, back, forward, last, "to-failure": toFailure })) {
    byId(id).onclick = action;
  }
  byId("slider").max = total - 1;
  byId("slider").oninput = ({ target }) => go(Number(target.value));
  addEventListener("keydown", (event) => {
    const action = keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  });
}

unpack();
drawHeader();
drawWitness();
byId("source-panel").hidden = !trace.files.length;
document.querySelector("nav").hidden = !total;
if (total) {
  drawCurve();
  listen();
  go(failedStep ?? 0);
}
