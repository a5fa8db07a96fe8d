// A recorded run, unpacked from the tables that trace_data.py writes.

const SNAPSHOT_EVERY = 256;

export const lineKey = (word) => word && `${word[0]}:${word[1]}`;

export function unpack(trace) {
  const shapes = trace.shapes.map(([text, kind, size, depth, word]) => ({ text, kind, size, depth, word }));
  const lines = [], steps = [], snapshots = [], stepOfRow = new Map(), stepsOfLine = new Map();

  function apply(stacks, { changes }) {
    changes.forEach(([popped, rolled, pushed], which) => {
      const stack = stacks[which];
      stack.length -= popped;
      if (rolled !== null) stack.splice(-1 - rolled, 1);
      stack.push(...pushed);
    });
  }

  let offset = 0, stage = "", row = 0, units = 0;
  for (const index of trace.lines) {
    const shape = shapes[index];
    if (shape.kind === "stage") [offset, stage] = [0, shape.text];
    lines.push({ shape, offset, stage });
    offset += shape.size;
  }
  const stacks = [[...trace.initial], []];
  trace.steps.forEach((effect, step) => {
    const [advance, cost, changes, operands] = trace.effects[effect];
    steps.push({ row: (row += advance), units: (units += cost), cost, changes, operands });
    stepOfRow.set(row, step);
    const key = lineKey(lines[row].shape.word);
    if (key) (stepsOfLine.get(key) ?? stepsOfLine.set(key, []).get(key)).push(step);
    if (step % SNAPSHOT_EVERY === 0) snapshots.push(stacks.map((stack) => [...stack]));
    apply(stacks, steps[step]);
  });

  function stacksAfter(step) {
    if (step < 0) return [trace.initial, []];
    const start = Math.floor(step / SNAPSHOT_EVERY), stacks = snapshots[start].map((stack) => [...stack]);
    for (let at = start * SNAPSHOT_EVERY; at <= step; at++) apply(stacks, steps[at]);
    return stacks;
  }

  function item(index) {
    const [hex, size, reading] = trace.items[index];
    return { hex, size, reading };
  }

  function cell(index) {
    const [itemIndex, name, truth] = trace.cells[index], found = item(itemIndex);
    return { ...found, name, reading: truth || found.reading };
  }

  // An opcode that only moves items has no operands: it takes those that it does not put back.
  function takenBy(step) {
    const { operands, changes: [[popped, , pushed], [, , shelved]] } = steps[step];
    if (operands.length || !popped) return operands;
    const taken = stacksAfter(step - 1)[0].slice(-popped), itemOf = (index) => trace.cells[index][0];
    for (const index of [...pushed, ...shelved]) {
      const at = taken.findIndex((each) => itemOf(each) === itemOf(index));
      if (at >= 0) taken.splice(at, 1);
    }
    return taken;
  }

  return { lines, steps, stepOfRow, stepsOfLine, stacksAfter, item, cell, takenBy };
}
