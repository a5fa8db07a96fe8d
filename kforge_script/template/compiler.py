"""The `.kasm` front end: a checked template to a `Contract`, and bytes back to its values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any

from kforge_script.contract import TemplateError
from kforge_script.contract.model import Contract, Field, Place, Site, Source, SourceMap
from kforge_script.contract.types import BOOL
from kforge_script.errors import KforgeError
from kforge_script.script import Opcode, instructions, push
from kforge_script.script.instructions import push_data
from kforge_script.template.checker import Effort, Flow, check_branch
from kforge_script.template.syntax import Module
from kforge_script.template.variant import Variant

MAX_OPTIONS = 4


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
        self.variants: dict[tuple[bool, ...], Variant] = {}
        effort = Effort()
        for choice in product((True, False), repeat=len(options)):
            chosen = dict(zip(self.options, choice, strict=True))
            variant = self.variants[choice] = Variant(module, chosen)
            effort.spend(variant.visits, self.branches[0].place)
            if not shipped:
                flow = Flow(variant.words, {branch.name for branch in self.branches})
                for branch in self.open_branches(chosen):
                    check_branch(flow, branch, module.fields, effort)
        used = set(self.options).union(*(each.used for each in self.variants.values()))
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
            pushes[name] = _push(field, field.type.codec.build(plain[name]))
        variant = self._variant(plain)
        self.require(variant.used - plain.keys())
        script, pushes = variant.link(pushes)
        return Contract(self, script, plain, pushes)

    def recognise(self, script: bytes) -> Contract | None:
        return _recognised(self, script)

    def _recognise(self, script: bytes) -> Contract | None:
        for choice, variant in self.variants.items():
            # The script may be malformed, or hold a value that the template would refuse.
            with suppress(KforgeError):
                if (items := variant.items_in(script)) is None:
                    continue
                plain, pushes = dict(zip(self.options, choice, strict=True)), {}
                for name, item in items.items():
                    field = self.fields[name]
                    plain[name] = field.accept(field.read(item))
                    pushes[name] = _push(field, field.type.write(plain[name]))
                if variant.used <= plain.keys() and (linked := variant.link(pushes))[0] == script:
                    return Contract(self, script, plain, linked[1])
        return None

    def source_map(self, contract: Contract) -> SourceMap:
        code = zip(instructions(contract.script), self._variant(contract.values).sites, strict=True)
        return {instruction.offset: site for instruction, (_, site) in code}

    def all_code(self) -> Iterator[Sequence[tuple[Opcode, Site]]]:
        return (each.sites for each in self.variants.values())

    def _variant(self, values: Mapping[str, Any]) -> Variant:
        return self.variants[tuple(values[name] for name in self.options)]


# A batch repeats its scripts, and a contract keeps its source map.
_recognised = lru_cache(maxsize=1024)(Kasm._recognise)


def _push(field: Field, item: bytes) -> bytes:
    """State keeps one width whatever it holds, so that a script can splice it."""
    return push_data(item) if field.role == "state" and field.type.size else push(item)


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
