"""The SilverScript front end: a `.sil` file to a `Contract`, and a script back to its values."""

import re
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

from kforge_script.contract import Branch, Contract, Field, Place, Site, Source, TemplateError
from kforge_script.contract.model import SourceMap
from kforge_script.engine.machine import MAX_STACK_ITEMS
from kforge_script.errors import InputError, KforgeError
from kforge_script.script import CODES, OPCODES, Instruction, Opcode, instructions, push
from kforge_script.script.instructions import MAX_SCRIPT_SIZE
from kforge_script.silverscript.abi import (
    SCALARS,
    Kind,
    Struct,
    array_of,
    encode,
    require_keys,
    type_of,
)
from kforge_script.silverscript.artifact import MAX_TYPE_DEPTH, Artifact
from kforge_script.silverscript.compiler import UnplacedError, compile_source, statement_at_fault
from kforge_script.silverscript.inference import Guess, Inference, sample
from kforge_script.silverscript.limits import Guard, compiler_survives
from kforge_script.silverscript.outline import Declaration, Reader, UnreadableError
from kforge_script.silverscript.source_map import align, site_of, sites

_WHATEVER_THE_ARGUMENTS = re.compile(r": (syntax error|undefined|unknown|type mismatch)")
# Every contract ends by refusing a tag that no entry has.
_NO_SUCH_ENTRY, _END_IF = bytes([CODES["OpElse"], CODES["OpReturn"]]), bytes([CODES["OpEndIf"]])
_VERIFY = OPCODES[CODES["OpVerify"]]
_SHORTEST_NAMED = 3  # a shorter push may equal an argument by chance


@dataclass(frozen=True, eq=False)
class Build:
    """What the compiler made of some arguments. Contracts that differ in state alone share one."""

    source: "SilverScript"
    arguments: Mapping[str, Any]
    artifact: Artifact

    @cached_property
    def entries(self) -> tuple[Branch, ...]:
        """In the order of the source."""
        placed = [replace(e, place=self.source.place_of(e)) for e in self.artifact.branches]
        return tuple(sorted(placed, key=lambda entry: entry.place))

    @cached_property
    def code(self) -> list[tuple[Instruction, Site]]:
        """Nothing, where the statements cannot be told apart for certain."""
        text, statements = self.source.text, self.source.outline.statements
        aligned = align(self.artifact.script, text, [*self.arguments.values()], statements)
        return list(sites(aligned, self.entries, self._labels()))

    def _labels(self) -> dict[bytes | None, str]:
        names: dict[bytes | None, str] = {}
        kind = self.source.constructor(self.arguments)
        items = encode(kind, self.arguments, fixed=False)
        for (name, _), item in zip(kind.leaves(""), items, strict=True):
            if len(item) >= _SHORTEST_NAMED and name not in self.source.initialisers:
                names[item] = "" if item in names else name
        return names


# A build, and the names of those of its arguments that are more than samples.
_Known = tuple[Build, Container[str]]


@dataclass(frozen=True, repr=False)
class BuiltContract(Contract):
    build: Build = field(compare=False)

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        return self.build.entries

    @property
    def artifact_texts(self) -> Mapping[str, str]:
        return self.build.artifact.texts


class SilverScript(Source):
    """Its fields are the constructor's parameters, then the contract's own, which are its state.

    `initialisers` are the parameters that do nothing but start a state field, each with that
    field's name. Either name gives the value.
    """

    generated = True

    def __init__(self, name: str, file: str, text: str) -> None:
        text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self.name, self.file, self.text, self.texts = name, file, text, {file: text}
        try:
            self.outline = outline = Reader(text, file).outline()
        except UnreadableError:
            if compiler_survives(text, []):
                compile_source(text, [], file)
            raise
        self._guard = Guard(text, outline)
        names = {each.name: each for each in outline.parameters}
        if twin := next((each for each in outline.parameters if names[each.name] != each), None):
            raise TemplateError(twin.place, f"`{twin.name}` is declared twice")
        self.initialisers = {
            each.value: each.name
            for each in outline.state
            if each.value in names and outline.mentions[each.value] == 2
        }
        self.fields = {each.name: self._field(each, "param") for each in outline.parameters}
        self.fields |= {each.name: self._field(each, "state") for each in outline.state}
        self._builds: deque[Build] = deque(maxlen=256)
        self._compiled = lru_cache(maxsize=64)(self._compile)
        self._inferred: deque[_Known] = deque(maxlen=64)
        self._inferring = lru_cache(maxsize=256)(self._infer)

    def vetted(self) -> Self:
        try:
            self._build_placing_errors(self._sampled({}))
        except InputError as error:
            if not self.outline.parameters or _WHATEVER_THE_ARGUMENTS.search(str(error)):
                raise
        return self

    def _field(self, declared: Declaration, role: Literal["param", "state"]) -> Field:
        kind = type_of(self._kind(declared, {}), fixed=role == "state")
        return Field(declared.name, kind, role, declared.place)

    def _kind(self, declared: Declaration, arguments: Mapping[str, Any], depth: int = 0) -> Kind:
        """A length that only the compiler can work out is left open, for it to check."""
        kind: Kind | None = SCALARS.get(declared.base)
        structs = {"State": self.outline.state, **self.outline.structs}
        if kind is None:
            members = structs.get(declared.base)
            if not members or depth > MAX_TYPE_DEPTH:
                reason = f"`{declared.base}` is no type, or holds itself"
                raise TemplateError(declared.place, reason)
            kinds = (self._kind(each, arguments, depth + 1) for each in members)
            kind = Struct(declared.base, tuple(zip((m.name for m in members), kinds, strict=True)))
            if len(list(kind.leaves(""))) > MAX_STACK_ITEMS:
                raise TemplateError(declared.place, f"`{declared.base}` does not fit on a stack")
        if len(declared.lengths) > MAX_TYPE_DEPTH:
            raise TemplateError(declared.place, "this type nests too deeply")
        for written in declared.lengths:
            count = self.outline.number(written, arguments)
            if (count or 0) * (kind.width or 0) > MAX_SCRIPT_SIZE:
                raise TemplateError(declared.place, "no script holds an array of this length")
            kind = array_of(kind, count)
        return kind

    def constructor(self, arguments: Mapping[str, Any]) -> Struct:
        """An argument may give the length of another."""
        members = ((each.name, self._kind(each, arguments)) for each in self.outline.parameters)
        return Struct(self.name, tuple(members))

    def place_of(self, entry: Branch) -> Place:
        functions, delegate = self.outline.functions, self.outline.delegate
        if "delegate" in (entry.name, entry.alias) and entry.name != entry.alias:
            return functions.get(delegate or "", self.outline.place)
        return functions.get(entry.alias) or functions.get(entry.name, self.outline.place)

    def compile(
        self, values: Mapping[str, Any], network: str | None = None, base: Contract | None = None
    ) -> Contract:
        """State that is not given is that of `base`, or else as the constructor sets it.

        With no `network`, the values are being read back, and their keys are taken as they are.
        """
        given = {}
        for name, value in values.items():
            state_name = self.initialisers.get(name, name)
            if state_name in given:
                raise InputError(f"{state_name} is given twice, once as its initial value")
            given[state_name] = self.field(name).accept(value, network)
        if network:
            require_keys(self.constructor({}).members, given, allow_nobody=False)
            require_keys(((each.name, self._kind(each, {})) for each in self.outline.state), given)
        plain = {**base.values, **given} if base else given
        state = {name: value for name, value in plain.items() if self.fields[name].role == "state"}
        if isinstance(base, BuiltContract) and given.keys() <= state.keys():
            build = base.build
        else:
            build = self._build_placing_errors(self._arguments_among(plain))
            self._builds.append(build)
        in_state = build.artifact.compile(state)
        resized = len(in_state.script) != len(build.artifact.script)
        if resized and self.outline.mentions["bytecodeSize"]:
            raise InputError(f"{self.name} holds its own size, so its state must keep its length")
        return self._contract(build, plain, in_state)

    def _arguments_among(self, values: Mapping[str, Any]) -> dict[str, Any]:
        keys = {p.name: self.initialisers.get(p.name, p.name) for p in self.outline.parameters}
        self.require({name for name, key in keys.items() if key not in values})
        return {name: values[key] for name, key in keys.items()}

    def _build_placing_errors(self, arguments: Mapping[str, Any]) -> Build:
        """That takes more compiling, so it is done only for an error that someone will read."""
        try:
            return self._build(arguments)
        except UnplacedError as error:
            statements = self.outline.statements
            if found := statement_at_fault(error, self.text, [*arguments.values()], statements):
                raise TemplateError(found.place, error.reason) from None
            raise

    def _contract(self, build: Build, known: Container[str], in_state: Contract) -> BuiltContract:
        values, pushes = {}, {}
        for name, kind in self.constructor(build.arguments).members:
            if name in known and name not in self.initialisers:
                values[name] = deepcopy(build.arguments[name])  # the build is shared
                pushes[name] = b"".join(map(push, encode(kind, values[name], fixed=False)))
        values, pushes = {**values, **in_state.values}, {**pushes, **in_state.pushes}
        return BuiltContract(self, in_state.script, values, pushes, build)

    def _build(self, arguments: Mapping[str, Any]) -> Build:
        encode(self.constructor({}), arguments, fixed=False)  # refuses a signer
        return self._compiled(_Arguments(arguments))

    def _compile(self, arguments: Mapping[str, Any]) -> Build:
        self._guard.admit(arguments)
        return Build(self, arguments, compile_source(self.text, [*arguments.values()], self.file))

    def _shaped_by(self, guess: Guess) -> Struct:
        plain = self.constructor({}).leaves("")
        return self.constructor({name: guess.get(name, sample(leaf)) for name, leaf in plain})

    def _sampled(self, guess: Guess) -> dict[str, Any]:
        kind = self._shaped_by(guess)
        return kind.gather(guess.get(name, sample(leaf)) for name, leaf in kind.leaves("")) or {}

    def _guessed(self, guess: Guess) -> Build:
        return self._build(self._sampled(guess))

    @property
    def _example(self) -> Build | None:
        """A build with any arguments at all, for what does not depend on them."""
        with suppress(InputError):
            return self._guessed({})
        return self._builds[-1] if self._builds else None

    @property
    def branches(self) -> tuple[Branch, ...]:  # type: ignore[override]
        return example.entries if (example := self._example) else ()

    def recognise(self, script: bytes) -> Contract | None:
        """Arguments that cannot be worked out are still known where this source compiled them."""
        if not script.rstrip(_END_IF).endswith(_NO_SUCH_ENTRY):
            return None
        return (
            self._among(self._inferred, script)
            or self._inferring(script)
            or self._among([(build, build.arguments) for build in self._builds], script)
        )

    def _among(self, builds: Sequence[_Known], script: bytes) -> Contract | None:
        for build, known in reversed(list(builds)):
            if in_state := build.artifact.recognise(script):
                return self._contract(build, known, in_state)
        return None

    def _infer(self, script: bytes) -> Contract | None:
        inference = Inference(
            lambda guess: dict(self._shaped_by(guess).leaves("")),
            lambda guess: self._guessed(guess).artifact,
        )
        try:
            guess = inference.arguments_in(script)
            build = self._guessed(guess)
        except KforgeError:
            return None
        members = self.constructor({}).members
        shown = {n for n, kind in members if all(path in guess for path, _ in kind.leaves(n))}
        if contract := self._among([(build, shown)], script):
            self._inferred.append((build, shown))
        return contract

    def source_map(self, contract: Contract) -> SourceMap:
        assert isinstance(contract, BuiltContract)
        # State of another length moves the code, and leaves the number of instructions alone.
        code = zip(instructions(contract.script), contract.build.code, strict=False)
        placed = {each.offset: site for each, (_, site) in code if site.place}
        return {**placed, **contract.build.artifact.source_map(contract)}

    def all_code(self) -> Iterator[Sequence[tuple[Opcode, Site]]]:
        if (example := self._example) and example.code:
            yield [(instruction.opcode, site) for instruction, site in example.code]
            # A check in a function that nobody calls has no code, and must not go unnoticed.
            yield [(_VERIFY, site_of(each)) for each in self.outline.statements if each.check]


class _Arguments(dict[str, Any]):
    """As the key of a cache."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))
