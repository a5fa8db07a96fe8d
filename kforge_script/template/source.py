"""A template that has been parsed and checked, ready to take values."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from kforge_script.errors import InputError
from kforge_script.script import push
from kforge_script.script.instructions import push_data
from kforge_script.template.checking import Effort, check_branch, check_nesting
from kforge_script.template.expansion import Expansion
from kforge_script.template.linking import Linker
from kforge_script.template.program import Program
from kforge_script.template.syntax import Branch, Field, Module, Place, TemplateError
from kforge_script.template.types import BOOL
from kforge_script.tx import Address, network_named

MAX_OPTIONS = 4


class Source:
    """`variants` holds the code under each choice of `options`."""

    def __init__(self, name: str, file: str, module: Module) -> None:
        self.name, self.file, self.texts = name, file, module.texts
        self.branches = tuple(module.branches)
        options = [field for field in module.fields.values() if field.role == "option"]
        if len(options) > MAX_OPTIONS:
            raise TemplateError(options[-1].place, f"a template has at most {MAX_OPTIONS} options")
        self.options = tuple(field.name for field in options)
        _check_branches(module, file)
        self.variants: dict[tuple[bool, ...], Linker] = {}
        self._needs: dict[tuple[bool, ...], set[str]] = {}
        effort = Effort()
        for choice in product((True, False), repeat=len(options)):
            expansion = self._checked(module, dict(zip(self.options, choice, strict=True)), effort)
            self.variants[choice] = Linker(expansion)
            self._needs[choice] = expansion.used
        used = set(self.options).union(*self._needs.values())
        for field in module.fields.values():
            if field.name not in used and field.place.file == file:
                raise TemplateError(field.place, f"`{field.name}` is never used")
        self.fields = {name: field for name, field in module.fields.items() if name in used}

    def _checked(self, module: Module, options: dict[str, bool], effort: Effort) -> Expansion:
        expansion = Expansion(module, options)
        effort.spend(expansion.visits, self.branches[0].place)
        check_nesting(expansion.words, {branch.name for branch in self.branches})
        for branch in self.open_branches(options):
            check_branch(expansion.words, branch, module.fields, effort)
        return expansion

    def open_branches(self, values: Mapping[str, Any]) -> tuple[Branch, ...]:
        """The branches that these options and this state do not rule out."""
        return tuple(
            branch
            for branch in self.branches
            if all(values.get(name, want) == want for name, want in branch.conditions.items())
        )

    def field(self, name: str) -> Field:
        if name not in self.fields:
            known = ", ".join(self.fields) or "none"
            raise InputError(f"{self.name} has no parameter {name!r}; it has {known}")
        return self.fields[name]

    def network_for(self, values: Mapping[str, Any], network: str | None) -> str:
        """The network given, or else that of the first address among the values, or simnet."""
        parsed = (self.field(name).parsed(value) for name, value in values.items())
        networks = (value.network for value in parsed if isinstance(value, Address))
        return network_named(next(networks, "simnet") if network is None else network)

    def compile(
        self, values: Mapping[str, Any], network: str | None = None, base: Program | None = None
    ) -> Program:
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
        linker = self.variants[choice]
        script, pushes = linker.link(pushes)
        return Program(self, plain, script, linker.words, pushes)

    def __repr__(self) -> str:
        return f"Source({self.name})"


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
