// The step-through view's source and script, which draw only the rows in view.
import { element } from "./dom.js";
import { lineKey } from "./recording.js";

const ROW_HEIGHT = 20;
const TOKENS = /#.*|\/\/.*|"[^"]*"|\[[^\]]*\]|\s+|[\w$@]+|./g;
const KEYWORDS = /^(Op(If|NotIf|Else|EndIf)|param|state|option|branch|import|fragment|when|otherwise|end|require|redundant|contract|entry|function|if|else|for)$/;

// Gives a function that scrolls a row into view, and draws again.
function virtualList(view, length, drawRow) {
  const sheet = view.appendChild(element(".sheet"));
  let wanted = 0;
  function draw() {
    const first = Math.max(0, Math.floor(view.scrollTop / ROW_HEIGHT) - 5);
    const end = Math.min(length(), first + Math.ceil(view.clientHeight / ROW_HEIGHT) + 10), drawn = [];
    for (let index = first; index < end; index++) {
      drawn.push(drawRow(index));
      drawn.at(-1).style.top = `${index * ROW_HEIGHT}px`;
    }
    sheet.replaceChildren(...drawn);
  }
  function reveal(index) {
    sheet.style.height = `${length() * ROW_HEIGHT}px`;
    const top = (wanted = index) * ROW_HEIGHT - view.scrollTop, margin = 2 * ROW_HEIGHT;
    if (top < margin || top > view.clientHeight - margin) view.scrollTop += top - view.clientHeight / 2;
    draw();
  }
  view.onscroll = draw;
  new ResizeObserver(() => reveal(wanted)).observe(view);
  return reveal;
}

function tokenKind(token) {
  if (KEYWORDS.test(token)) return "flow";
  if (/^["\d]/.test(token)) return "push";
  if (/^(#|\/\/)/.test(token)) return "comment";
  return { "[": "picture", $: "named", "@": "named" }[token[0]] ?? "";
}

// Gives a function that shows a step. A click on a row calls `go`.
export function listings(trace, run, sourceView, scriptView, go) {
  let current = 0, file = 0;
  const wordAt = (step) => run.lines[run.steps[step].row].shape.word;

  function row(gutter, steps, ...children) {
    const made = element(".row", element("span.gutter", gutter), ...children);
    made.classList.toggle("current", steps.includes(current));
    const failed = trace.failure?.step; // On its line, an earlier step that passed is not painted red.
    made.classList.toggle("failing", steps.includes(failed) && (current === failed || !steps.includes(current)));
    made.classList.toggle("ran", steps.length > 0);
    if (steps.length) made.onclick = () => go(steps.find((step) => step > current) ?? steps[0]);
    return made;
  }

  function scriptRow(index) {
    const { shape: { text, kind, depth }, offset } = run.lines[index];
    if (kind === "stage") return element(".row.stage", text);
    const steps = run.stepOfRow.has(index) ? [run.stepOfRow.get(index)] : [];
    const made = row(offset, steps, "  ".repeat(depth), element("span", { class: kind }, text));
    made.classList.toggle("skipped", !steps.length);
    return made;
  }

  function sourceRow(index) {
    const word = wordAt(current), here = word?.[0] === file && word[1] === index;
    const tokens = [...trace.files[file][1][index].slice(0, 2000).matchAll(TOKENS)].map(({ 0: text, index: at }) => {
      // The gaps that align pictures in an editor would push them out of this narrower view.
      if (!text.trim()) return at ? text.slice(0, 2) : text.length > 32 ? "    " : text;
      return element(`span.${here && at === word[2] ? "word" : tokenKind(text)}`, text);
    });
    return row(index + 1, run.stepsOfLine.get(lineKey([file, index])) ?? [], ...tokens);
  }

  const revealScript = virtualList(scriptView, () => run.lines.length, scriptRow);
  const revealSource = virtualList(sourceView, () => trace.files[file]?.[1].length ?? 0, sourceRow);
  return (step) => {
    const word = wordAt((current = step));
    file = word?.[0] ?? file;
    revealScript(run.steps[step].row);
    revealSource(word?.[1] ?? 0);
  };
}
