"""The `.kasm` front end: a checked template to a `Contract`, and bytes back to its values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Contract, Place, Site, Source, SourceMap
from kforge_script.contract.types import BOOL
from kforge_script.errors import InputError, KforgeError
from kforge_script.script import OPCODES, Opcode, instructions, push
from kforge_script.script.instructions import push_data
from kforge_script.template.checker import Effort, check_branch, check_nesting
from kforge_script.template.expansion import Expansion
from kforge_script.template.linker import Linker
from kforge_script.template.syntax import Module, Word

MAX_OPTIONS = 4

# A line up to its notes: a picture, a requirement, a route or a comment.
_CODE = re.compile(r'(?:"[^"]*"|(?!\srequire\s*"|\s->)[^"#[])*')


class Kasm(Source):
    """`variants` holds the code under each choice of `options`.

    Walking its branches is half the time of reading it, so a `shipped` one leaves that to a test.
    """

    def __init__(self, name: str, file: str, module: Module, shipped: bool) -> None:
        self.name, self.texts = name, module.texts
        self.branches = tuple(module.branches)
        options = [field for field in module.fields.values() if field.role == "option"]
        if len(options) > MAX_OPTIONS:
            raise TemplateError(options[-1].place, f"a template has at most {MAX_OPTIONS} options")
        self.options = tuple(field.name for field in options)
        _check_branches(module, file)
        self.variants: dict[tuple[bool, ...], Linker] = {}
        self._needs: dict[tuple[bool, ...], set[str]] = {}
        self._sites: dict[tuple[bool, ...], list[tuple[Opcode, Site]]] = {}
        effort = Effort()
        for choice in product((True, False), repeat=len(options)):
            chosen = dict(zip(self.options, choice, strict=True))
            expansion = Expansion(module, chosen)
            effort.spend(expansion.visits, self.branches[0].place)
            if not shipped:
                arm_ends = check_nesting(expansion.words, {branch.name for branch in self.branches})
                for branch in self.open_branches(chosen):
                    check_branch(expansion.words, arm_ends, branch, module.fields, effort)
            self.variants[choice] = Linker(expansion)
            self._needs[choice] = expansion.used
        used = set(self.options).union(*self._needs.values())
        for field in module.fields.values():
            if field.name not in used and field.place.file == file:
                raise TemplateError(field.place, f"`{field.name}` is never used")
        self.fields = {name: field for name, field in module.fields.items() if name in used}

    def compile(
        self, values: Mapping[str, Any], network: str | None = None, base: Contract | None = None
    ) -> Contract:
        """Fill in the values, taking any not given from `base`. An option not given is off."""
        plain = dict(base.values) if base else dict.fromkeys(self.options, False)
        pushes = dict(base.pushes) if base else {}
        for name, value in values.items():
            field = self.field(name)
            plain[name] = field.accept(value, network)
            item = field.type.codec.build(plain[name])
            # State keeps one width whatever it holds, so that a script can splice it.
            pushes[name] = (
                push_data(item) if field.role == "state" and field.type.size else push(item)
            )
        choice = tuple(plain[name] for name in self.options)
        if missing := self._needs[choice] - plain.keys():
            wanted = (f"{n} ({f.type.name})" for n, f in self.fields.items() if n in missing)
            raise InputError(f"{self.name} needs a value for {', '.join(wanted)}")
        script, pushes = self.variants[choice].link(pushes)
        return Contract(self, script, plain, pushes)

    def recognise(self, script: bytes) -> Contract | None:
        return _recognised(self, script)

    def _recognise(self, script: bytes) -> Contract | None:
        for choice, linker in self.variants.items():
            values: dict[str, Any] = dict(zip(self.options, choice, strict=True))
            try:
                if self._read(script, linker.words, values):
                    contract = self.compile(values)
                    if contract.script == script:
                        return contract
            except KforgeError:
                continue  # a malformed script, or a value that the template would refuse
        return None

    def _read(self, script: bytes, words: list[Word], values: dict[str, Any]) -> bool:
        """Collect the values that stand where the words have fields."""
        found = instructions(script)
        for word in words:
            if word.kind == "picture":
                continue
            instruction = next(found, None)
            if instruction is None:
                return False
            offset, end, _, item = instruction
            if word.kind == "code":
                if script[offset:end] != word.code:
                    return False
            elif item is None or (word.kind == "quote" and not self._read(item, word.body, values)):
                return False
            elif word.kind == "field":
                values[word.name] = self.fields[word.name].type.decode(item)
        return True

    def source_map(self, contract: Contract) -> SourceMap:
        choice = tuple(contract.values[name] for name in self.options)
        offsets = (each.offset for each in instructions(contract.script))
        return dict(zip(offsets, (site for _, site in self._code(choice)), strict=True))

    def all_code(self) -> Iterator[Sequence[tuple[Opcode, Site]]]:
        return map(self._code, self.variants)

    def _code(self, choice: tuple[bool, ...]) -> list[tuple[Opcode, Site]]:
        """Op0 stands for any push that depends on the values."""
        if choice not in self._sites:
            code: list[tuple[Opcode, Site]] = []
            for word in self.variants[choice].words:
                if not word.picture:
                    code.append((word.opcode or OPCODES[0], _site(word)))
                elif code:
                    opcode, site = code[-1]
                    code[-1] = opcode, site._replace(pictures=(*site.pictures, word.picture))
            self._sites[choice] = code
        return self._sites[choice]


# A batch repeats its scripts, and a contract keeps its source map.
_recognised = lru_cache(maxsize=1024)(Kasm._recognise)


def _site(word: Word) -> Site:
    place = word.place._replace(text=_code_of(word.place.text))
    label = word.name if word.kind == "field" else ""
    return Site(place, word.requirement, label, word.route, calls=word.calls)


@lru_cache(maxsize=1)  # a line may have very many words
def _code_of(line: str) -> str:
    return line[: found.end()] if (found := _CODE.match(line)) else line


def _check_branches(module: Module, file: str) -> None:
    if not module.branches:
        place = module.code[0].place if module.code else Place(file, 1, 1, "")
        raise TemplateError(place, "declare a way to spend, such as `branch spend(sig: signature)`")
    seen = set()
    for branch in module.branches:
        for name in branch.conditions:
            field = module.fields.get(name)
            if field is None or field.type is not BOOL:
                raise TemplateError(branch.place, f"`{name}` is not an option or a bool")
        if (form := (str(branch), *sorted(branch.conditions.items()))) in seen:
            raise TemplateError(branch.place, f"branch {branch} is declared twice")
        seen.add(form)
