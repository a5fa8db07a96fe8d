"""Our line for a failure beside the SDK debugger's, over generated contracts."""

from itertools import count
from random import Random

import pytest
from kaspa.experimental import silverscript

from kforge_script import Ledger, Template, kas, trace
from kforge_script.contract.model import UNPLACED
from kforge_script.rules import RejectedError


class Writer:
    """Functions that call each other, loops, bodies with and without braces, and comments."""

    def __init__(self, seed):
        self.random, self.names, self.functions = Random(seed), count(), []

    def expression(self, names, depth=0):
        pick, roll = self.random.choice, self.random.random()
        if depth > 1 or roll < 0.45:
            return pick([*names, *names, str(self.random.randint(1, 6))])
        left, right = (self.expression(names, depth + 1) for _ in "ab")
        if roll < 0.65 and self.functions:
            return f"{pick(self.functions)}({left})"
        operator = pick("++-*/")
        return f"({left} {operator} {pick(names) if operator == '/' else right})"

    def condition(self, names):
        relation = self.random.choice(["!=", "!=", "!=", "<= 9 +", ">= -9 +"])
        return f"{self.expression(names)} {relation} {self.expression(names)}"

    def body(self, names, depth):
        if self.random.random() < 0.5:
            return "\n" + self.statement([*names], depth + 1, alone=True)
        return " {\n" + self.block(names, depth + 1) + "\n}"

    def statement(self, names, depth, alone=False):
        roll, name = self.random.random(), f"v{next(self.names)}"
        if roll < 0.15 and depth < 2:
            otherwise = f"\nelse{self.body(names, depth)}" * (self.random.random() < 0.5)
            return f"if ({self.condition(names)}){self.body(names, depth)}{otherwise}"
        if roll < 0.3 and depth < 2:
            end = self.random.choice(["2", names[0]])
            return f"for ({name}, 0, {end}, 2){self.body([*names, name], depth)}"
        if roll < 0.45 and not alone:
            line = f"int {name} = {self.expression(names)};"
            names.append(name)
            return line
        if roll < 0.55:
            return f"require(\n{names[0]} != 3 /* ) ; */\n); // require(false);"
        return f'require({self.condition(names)}, "{name}; }} \\"");'

    def block(self, names, depth):
        names = [*names]
        return "\n".join(self.statement(names, depth) for _ in range(self.random.randint(1, 3)))

    def contract(self):
        parts = []
        for name in ("f", "g")[: self.random.randint(0, 2)]:
            body = f"{self.block(['x', 'k'], 1)}\nreturn {self.expression(['x', 'k'])};"
            parts.append(f"function {name}(int x): int {{\n{body}\n}}")
            self.functions.append(name)
        for name in ("first", "second"):
            parts.append(f"entry {name}(int a, int b) {{\n{self.block(['a', 'b', 'k'], 0)}\n}}")
        return "contract C(int k) {\n" + "\n".join(parts) + "\n}"


def compare(seeds, alice):
    """How many failing calls were compared."""
    failures = 0
    for seed in seeds:
        writer, ledger = Writer(seed), Ledger()
        text = writer.contract()
        covenant = Template.parse(text, "c").compile(k=4)
        coin = ledger.fund(covenant, kas(5))
        for entry in ("first", "second") * 3:
            a, b = (writer.random.randint(-1, 4) for _ in "ab")
            theirs = silverscript.debug_call(text, entry, [a, b], [4])
            tx = covenant.spend(coin, entry, a=a, b=b, to=alice.address, checked=False)
            ours = trace(tx).failure
            line = ours and (ours.place or UNPLACED).line
            assert line == (theirs.failure and theirs.failure.frames[0].line), (seed, a, b, text)
            failures += bool(ours)
    return failures


def test_a_failure_is_on_the_debugger_s_line(alice):
    assert compare(range(15), alice) > 20


@pytest.mark.slow
def test_a_failure_is_on_the_debugger_s_line_in_many_more(alice):
    assert compare(range(15, 300), alice) > 500


TWICE = """contract C() {
    function positive(int x) { require(x > 0, "positive"); }
    function both(int a, int b) {
        positive(a);
        if (a > 0) positive(b);
    }
    entry go(int a, int b) { both(a, b); }
}"""


@pytest.mark.parametrize(("a", "b", "line"), [(0, 1, 4), (1, 0, 5)])
def test_a_failure_in_a_function_names_the_call_that_differs(ledger, alice, a, b, line):
    covenant = Template.parse(TWICE).compile()
    with pytest.raises(RejectedError, match=f"at C.sil:2, called from C.sil:{line}, in C go"):
        covenant.spend(ledger.fund(covenant, kas(1)), "go", a=a, b=b, to=alice.address)
