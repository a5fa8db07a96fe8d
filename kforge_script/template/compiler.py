"""The `.kasm` front end: a checked template to a `Contract`, and bytes back to its values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import product
from typing import Any, Self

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
    """Its code has a variant for each choice of `options`, which is written out when needed."""

    def __init__(self, name: str, module: Module) -> None:
        self.name, self.texts, self.branches = name, module.texts, tuple(module.branches)
        self.options = tuple(n for n, field in module.fields.items() if field.role == "option")
        self._module, self._written_out = module, cache(partial(Variant, module))

    @cached_property
    def fields(self) -> Mapping[str, Field]:  # type: ignore[override]
        """Until it is vetted, those used with every option on: in a shipped template, all."""
        return self._fields_of([next(self._variants())])

    def vetted(self) -> Self:
        module, effort, file = self._module, Effort(), next(iter(self.texts))
        if len(self.options) > MAX_OPTIONS:
            place = module.fields[self.options[-1]].place
            raise TemplateError(place, f"a template has at most {MAX_OPTIONS} options")
        _check_branches(module, file)
        for variant in self._variants():
            effort.spend(variant.visits, self.branches[0].place)
            flow = Flow(variant.words, {branch.name for branch in self.branches})
            for branch in self.open_branches(variant.options):
                check_branch(flow, branch, module.fields, effort)
        self.fields = self._fields_of(self._variants())
        for name, field in module.fields.items():
            if name not in self.fields and field.place.file == file:
                raise TemplateError(field.place, f"`{name}` is never used")
        return self

    def _fields_of(self, variants: Iterable[Variant]) -> dict[str, Field]:
        used = set(self.options).union(*(each.used for each in variants))
        return {name: field for name, field in self._module.fields.items() if name in used}

    def _variants(self) -> Iterator[Variant]:
        for choice in product((True, False), repeat=len(self.options)):
            yield self._variant(dict(zip(self.options, choice, strict=True)))

    def _variant(self, values: Mapping[str, Any]) -> Variant:
        return self._written_out(tuple((name, values[name]) for name in self.options))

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

    # A batch repeats its scripts, and a contract keeps its source map.
    @lru_cache(maxsize=1024)  # noqa: B019
    def recognise(self, script: bytes) -> Contract | None:
        for variant in self._variants():
            # The script may be malformed, or hold a value that the template would refuse.
            with suppress(KforgeError):
                if (items := variant.items_in(script)) is None:
                    continue
                plain, pushes = dict(variant.options), {}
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
        return (each.sites for each in self._variants())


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
