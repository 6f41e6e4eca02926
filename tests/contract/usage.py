"""What a program's source asks of the providers' SDKs, and where an SDK or a plugin would not give it."""

import ast
import inspect
import pkgutil
import re
import sys
import typing
from collections import abc
from dataclasses import dataclass, field

import pulumi
from pulumi import _types

SDKS = ("pulumi_command", "pulumi_openstack", "pulumi_tls")


@dataclass
class Property:
    python: str
    shape: str
    fields: dict


@dataclass
class Usage:
    #: The SDK's class or function, by token.
    tokens: dict = field(default_factory=dict)
    #: Every keyword, attribute and string. A property may be passed through `**`, so any mention counts as a use.
    words: set = field(default_factory=set)
    not_in_sdk: list = field(default_factory=list)

    def read(self, source, file):
        tree = ast.parse(source)
        aliases = dict(_imports(tree))
        for node in ast.walk(tree):
            match node:
                case ast.keyword(arg=word) | ast.Attribute(attr=word) | ast.Constant(value=str() as word):
                    self.words.add(word)
            if not (name := _dotted(node.func if isinstance(node, ast.Call) else node, aliases)):
                continue
            try:
                found = pkgutil.resolve_name(name.replace(".", ":", 1))
            except AttributeError:
                if not isinstance(node, ast.Call):
                    self.not_in_sdk.append(f"{file}:{node.lineno}: {name}")
                continue
            if isinstance(node, ast.Call):
                self._call(node, found, f"{file}:{node.lineno}: {name}")
        return self

    def not_in_plugins(self, described):
        for token, member in self.tokens.items():
            if token not in described:
                yield token
                continue
            yield from self._compare(token, inputs_of(member), described[token], inputs=True)
            yield from self._compare(token, outputs_of(member), described[token], inputs=False)

    def _call(self, call, member, where):
        if token := token_of(member):
            self.tokens[token] = member
        if token or (inspect.isclass(member) and _types.is_input_type(member)):
            given = [(keyword.arg, keyword.value) for keyword in call.keywords]
            own = [(key, value) for key, value in given if key not in (None, "opts", "resource_name", "args")]
            self._arguments(own, inputs_of(member), where)

    def _arguments(self, given, properties, where):
        known = {each.python: each for each in properties.values()}
        for key, value in given:
            if key not in known:
                self.not_in_sdk.append(f"{where}.{key}")
            elif known[key].fields:
                for literal in _literals(value):
                    pairs = zip(literal.keys, literal.values, strict=True)
                    inner = [(name.value, item) for name, item in pairs if isinstance(name, ast.Constant)]
                    self._arguments(inner, known[key].fields, f"{where}.{key}")

    def _compare(self, path, wanted, offered, inputs):
        for name, each in wanted.items():
            if each.python not in self.words or name == "id":  # The engine's own.
                continue
            found = offered.get(name)
            if not found or (inputs and not found["input"]):
                yield f"{path}.{name}"
            elif found["shape"] != each.shape:
                yield f"{path}.{name}: {found['shape']}, not {each.shape}"
            else:
                yield from self._compare(f"{path}.{name}", each.fields, found.get("fields", {}), inputs)


def token_of(member):
    if inspect.isfunction(member):
        found = re.search(r"runtime\.invoke(?:_output)?\('([^']+)'", inspect.getsource(member))
        return found and found[1]
    if inspect.isclass(member) and issubclass(member, pulumi.Resource):
        token = re.search(r"__self__\)\.__init__\(\s+'([^']+)'", inspect.getsource(member._internal_init))[1]
        return f"pulumi:providers:{token}" if issubclass(member, pulumi.ProviderResource) else token
    return None


def inputs_of(member):
    module = sys.modules[member.__module__]
    if inspect.isfunction(member):
        plain = getattr(module, member.__name__.removesuffix("_output"))
        hints = _hints(plain, module)
        names = re.findall(r"__args__\['(\w+)'\] = (\w+)", inspect.getsource(plain))
        return {name: _property(python, hints[python]) for name, python in names}
    return _properties(member if _types.is_input_type(member) else getattr(module, f"{member.__name__}Args"))


def outputs_of(member):
    if inspect.isfunction(member):
        plain = getattr(sys.modules[member.__module__], member.__name__.removesuffix("_output"))
        return _properties(typing.get_type_hints(plain)["return"].__base__)
    return _properties(member)


def _hints(function, module):
    """`pulumi.Input` names `Output` and `T` in a string."""
    return typing.get_type_hints(inspect.unwrap(function), vars(module) | {"Output": pulumi.Output, "T": object})


def _properties(cls):
    return {
        name: _property(python, _hints(getter.fget, sys.modules[cls.__module__])["return"])
        for python, name, getter in _types._py_properties(cls)
    }


def _property(python, hint):
    hint = _bare(hint)
    origin = typing.get_origin(hint)
    held = _bare(typing.get_args(hint)[0]) if origin is abc.Sequence else hint
    nested = inspect.isclass(held) and (_types.is_input_type(held) or _types.is_output_type(held))
    shape = {abc.Sequence: "list", abc.Mapping: "map"}.get(origin, "object" if nested else "scalar")
    return Property(python, shape, _properties(held) if nested else {})


def _bare(hint):
    """Without Optional, Input and Output, which all name the type itself first."""
    while typing.get_origin(hint) not in (None, abc.Sequence, abc.Mapping):
        hint = typing.get_args(hint)[0]
    return hint


def _imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (root, root)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _dotted(node, aliases):
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value, aliases)) and f"{owner}.{node.attr}"
    name = aliases.get(node.id, "") if isinstance(node, ast.Name) else ""
    return name if name.partition(".")[0] in SDKS else None


def _literals(node):
    """The dict literals that an argument is, or is a list of."""
    match node:
        case ast.Dict():
            return [node]
        case ast.List(elts=items):
            return [literal for item in items for literal in _literals(item)]
        case ast.ListComp(elt=item):
            return _literals(item)
        case ast.IfExp(body=first, orelse=second):
            return _literals(first) + _literals(second)
    return []
