// The step-through view, for `trace --html` and the playground.
import { count, element, number } from "./dom.js";
import { listings } from "./listings.js";
import { lineKey, unpack } from "./recording.js";
import { comparedRow, factRow, itemRow, shortHex } from "./values.js";

const scrolls = (label, ...children) => element(".scrolls", { tabindex: 0, role: "group", "aria-label": label }, ...children);
const panel = (name, title, caption, ...children) => element(`.panel.${name}-panel`, element("h3", title, caption), ...children);

// `showInput`, if given, is called with another input that the reader asks for.
export function stepper(trace, showInput) {
  const run = unpack(trace), last = run.steps.length - 1, failed = trace.failure?.step ?? null;
  const root = element(".stepper", headline(trace), ...siblings(trace, showInput), reason(trace, run));
  if (last < 0) return root;

  let current = 0;
  const code = codePanels(trace, run, go), side = [stackPanel(trace, run), witnessPanel(trace, run), meterPanel(trace, run)];
  const slider = element("input.slider", { type: "range", min: 0, max: last, "aria-label": "Step", oninput: () => go(Number(slider.value)) });
  const position = element("span.position", { "aria-live": "polite" });

  function go(step) {
    const focused = document.activeElement?.closest(".scrolls");
    slider.value = current = Math.max(0, Math.min(last, step));
    position.textContent = `step ${number(current).padStart(number(last).length)} of 0–${number(last)}`;
    for (const each of [code, ...side]) each.show(current);
    if (focused && !focused.contains(document.activeElement)) focused.focus();
  }

  function move(direction, byLine) {
    const key = (step) => lineKey(run.lines[run.steps[step].row].shape.word) ?? step;
    let step = current + direction;
    while (byLine && step > 0 && step < last && key(step) === key(current)) step += direction;
    go(step);
  }

  const back = (event) => move(-1, event.shiftKey), forward = (event) => move(1, event.shiftKey);
  const toFirst = () => go(0), toLast = () => go(last), toFailure = () => go(failed ?? current);
  const button = (name, label, text, onclick) => element(`button.${name}`, { "aria-label": label, title: label, onclick }, text);
  const key = (text) => element("kbd", text);
  root.append(
    element(".controls", { role: "group", "aria-label": "Steps" },
      button("first", "First step", "«", toFirst), button("back", "Back", "‹", back),
      button("forward", "Forward", "›", forward), button("last", "Last step", "»", toLast),
      failed !== null && element("button.to-failure", { onclick: toFailure }, "Failure"), slider, position,
      element("span.keys", key("←"), key("→"), " step ", key("Shift"), " by line ", key("F"), " failure")),
    element(".panels", ...code.views, element(".side", ...side.map((each) => each.view))),
  );

  // A panel keeps the keys that scroll it, and whatever is outside the view keeps all of its own.
  const letters = { j: forward, k: back, f: toFailure };
  const arrows = { arrowright: forward, arrowleft: back, home: toFirst, end: toLast };
  addEventListener("keydown", function onKey(event) {
    if (!root.isConnected) return removeEventListener("keydown", onKey);
    const { target } = event, name = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || !root.offsetParent) return;
    if (target !== document.body && !root.contains(target)) return;
    const action = letters[name] ?? (target.closest(".scrolls") ? null : arrows[name]);
    if (action) event.preventDefault();
    action?.(event);
  });
  go(failed ?? (trace.outcome === "passes" ? 0 : last));
  return root;
}

function headline(trace) {
  const whose = trace.inputs.length > 1 ? `${trace.subject} ` : "";
  return element(".headline",
    element(`span.outcome.${trace.outcome}`, whose + trace.outcome),
    element("h2", trace.template, " ", element("span.branch", trace.branch)),
    ...trace.figures.map(([name, value]) => element("span.figure", `${name} `, element("b", value))),
    element("span.subject", trace.transaction ? `${trace.subject} of ${shortHex(trace.transaction)}` : trace.subject));
}

function siblings({ inputs, index: own }, showInput) {
  const others = [...inputs.entries()].filter(([index]) => index !== own);
  const failing = others.filter(([, outcome]) => outcome === "fails").map(([index]) => index);
  const unsure = others.filter(([, outcome]) => outcome === "undecided").map(([index]) => index);
  const named = (list) => `${list[1] === undefined ? "Input" : "Inputs"} ${list.slice(0, 12).join(", ")}${list[12] ? " and more" : ""}`;
  const notice = (tone, list, verb, rest) => list.length > 0 && element(`.notice.sibling.${tone}`,
    element("b", `${named(list)} ${verb}`), rest,
    showInput ? element("button", { onclick: () => showInput(list[0]) }, `Step through input ${list[0]}`) : element("code", `--input ${list[0]} shows why`));
  return [
    notice("fails", failing, failing[1] === undefined ? "fails." : "fail.", "A node would reject the transaction."),
    notice("", unsure, "cannot be decided.", "A node may reject the transaction."),
  ].filter(Boolean);
}

function reason({ failure, outcome, remarks }, run) {
  const values = (failure?.values ?? []).map(run.cell), relation = failure?.relation;
  const rows = values.map((value, at) =>
    comparedRow(at && relation ? (at > 1 ? "up to but not" : `must ${relation}`) : "the value", value, relation === "equal" ? values[1 - at] : value));
  const view = element(`.notice.reason.${outcome}`,
    failure?.requirement ? element("p.requirement", `Requirement “${failure.requirement}” fails`) : null,
    failure?.place && !failure.requirement ? element("p.requirement", `It fails at ${failure.place}`) : null,
    ...(failure?.successor ? [element("p", failure.successor)] : rows),
    ...remarks.map((text) => element("p.remark", text)));
  view.hidden = !view.children.length;
  return view;
}

function codePanels(trace, run, go) {
  const [place, byte] = [element("span.place"), element("span")], [source, script] = [scrolls("Source"), scrolls("Script")];
  const showRows = listings(trace, run, source, script, go);
  return {
    views: [trace.files.length > 0 && panel("source", "Source", place, source), panel("script", "Script", byte, script)],
    show(step) {
      const { shape: { word }, offset, stage } = run.lines[run.steps[step].row];
      place.textContent = word ? `${trace.files[word[0]][0]}:${word[1] + 1}` : `none for the ${stage}`;
      byte.textContent = `byte ${number(offset)}`;
      showRows(step);
    },
  };
}

function stackPanel(trace, run) {
  const depth = element("span"), body = scrolls("Stack");
  return {
    view: panel("stack", "Stack", depth, body),
    show(step) {
      const stacks = run.stacksAfter(step), taken = run.takenBy(step), failing = step === trace.failure?.step;
      const blamed = failing ? trace.failure.values : [];
      const [stack, altStack] = stacks.map((cells, which) => cells.toReversed().map((index, at) => {
        const pushed = run.steps[step].changes[which][2].length;
        return itemRow(run.cell(index), at, at < blamed.length && blamed.includes(index) ? "operand" : at < pushed ? "new" : "");
      }));
      const operands = taken.toReversed().map((index) => itemRow(run.cell(index), "", failing ? "operand" : ""));
      depth.textContent = `${count(stack.length, "item")}, top first`;
      body.replaceChildren(element("div",
        taken.length > 0 && element(".taken", element("h3", "Taken by this step"), ...operands),
        taken.length > 0 && element("h3", "On the stack after it"),
        element(".stack", ...stack, !stack.length && element(".empty", "empty")),
        altStack.length > 0 && element(".alt-stack", element("h3", "Alt stack"), ...altStack)));
    },
  };
}

function witnessPanel({ witness, facts }, run) {
  const rows = witness.map(({ name, item, value, offset, note }) => itemRow({ ...run.item(item), name, reading: value }, offset, "", note));
  const segments = witness.map(({ name }) => element("div", { title: name })), cursor = element("i"), end = witness.at(-1);
  segments.forEach((segment, index) => (segment.style.flexGrow = witness[index].width));
  const known = facts.length > 0 && element(".facts", element("h3", "State and parameters"), ...facts.map(factRow));
  const view = panel("witness", "Witness", element("span", `${count(end ? end.offset + end.size : 0, "byte")}, by offset`),
    end && element(".strip", ...segments), scrolls("Witness", element(".witness", ...rows), known));
  view.hidden = !end && !known;
  return {
    view,
    show(step) {
      const { stage, offset } = run.lines[run.steps[step].row];
      const redeeming = !["signature script", "output script"].includes(stage) && end?.name === "redeem_script";
      const active = redeeming ? witness.length - 1 : stage === "signature script" ? witness.findIndex((part) => offset < part.offset + part.size) : -1;
      rows.forEach((row, index) => row.classList.toggle("current", index === active));
      cursor.remove();
      cursor.style.left = `${redeeming ? (100 * offset) / end.size : 0}%`;
      segments[active]?.append(cursor);
    },
  };
}

function meterPanel({ limit }, { steps }) {
  const total = steps.at(-1).units, full = limit ?? total, columns = Math.min(steps.length, 500);
  const points = Array.from({ length: columns }, (_, column) => {
    const y = 100 - (100 * steps[Math.ceil(((column + 1) * steps.length) / columns) - 1].units) / (total || 1);
    return `${(1000 * column) / columns},${y} ${(1000 * (column + 1)) / columns},${y}`;
  });
  const caption = element("span.units"), cursor = element("line", { y1: 0, y2: 100 }), used = element("div");
  const curve = element("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true },
    element("polygon", { points: `0,100 ${points.join(" ")} 1000,100` }), cursor);
  return {
    view: panel("meter", "Meter", caption, curve, element(".gauge", used)),
    show(step) {
      const { cost, units } = steps[step];
      caption.textContent = `${cost ? `+${number(cost)} → ` : ""}${number(units)}${limit === null ? "" : ` of ${number(limit)}`} units`;
      used.style.width = `${Math.min(100, (100 * units) / (full || 1))}%`;
      used.classList.toggle("over", units > full);
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, (1000 * (step + 0.5)) / steps.length);
    },
  };
}
