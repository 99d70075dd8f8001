"""What `argparse` would give, from the defaults and from the script's command line."""

from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import registry
from approvals.policy.python.model.kinds import Class, Handle, Instance, Named, Partial
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection, elements_of, join, order_of, sequence
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

registry.ORDINARY.add("argparse")
registry.CALLS.add("argparse.ArgumentParser", lambda scope, call: one(Handle("parser")))
registry.CALLS.add(
    "argparse.Namespace", lambda s, c: one(Instance(Class(NOTHING, {}), dict(c.keywords)))
)


class _Parsed:
    def __init__(self) -> None:
        self.options = Instance(Class(NOTHING, {}))  # what any of the program's parsers returns
        self.positionals = 0


@registry.CHECKED_CALLS.on("argparse.FileType")
def _file_type(scope: Scope, call: Call) -> Values:
    mode = call.get(0, "mode") or one("r")
    return one(Partial(one(Named("builtins.open")), Call(keywords={"mode": mode})))


@registry.OBJECTS.on("parser")
def _call_method(scope: Scope, parser: Handle, name: str, call: Call) -> Values:
    options = scope.program.state(_Parsed).options
    if name == "add_argument":
        _add_argument(scope, call)
    elif name == "set_defaults":
        for key, values in call.keywords.items():
            options.members[key] = options.members.get(key, NOTHING) | values
    elif name.startswith("parse_"):
        given = call.get(0, "args") - {None}
        if given and order_of(given) != []:
            words = elements_of(given) - {UNUSED}
            for key, values in options.members.items():
                options.members[key] = join([values, words])
        return sequence([one(options), UNKNOWN]) if "known" in name else one(options)
    else:
        scope.escape_arguments(call)
    return one(parser)


def _add_argument(scope: Scope, call: Call) -> None:
    flags = sorted(map(text_of, join(call.positional)), key=len)
    if not flags:
        scope.escape_arguments(call)
        return
    is_single = call.keywords.get("nargs", one("?")) == one("?")
    values = call.keywords.get("default", NOTHING) - {None}
    values |= call.keywords.get("const", NOTHING) | _given(scope, flags, is_single)
    values = values or one(UNUSED)
    if converter := call.keywords.get("type"):
        values = scope.invoke(converter, Call([values]))
    if not is_single or "action" in call.keywords:
        values = collection(join([values, elements_of(values)]))
    members = scope.program.state(_Parsed).options.members
    for key in call.keywords.get("dest") or [flags[-1].lstrip("-").replace("-", "_")]:
        members[text_of(key)] = members.get(text_of(key), NOTHING) | values


def _given(scope: Scope, flags: list[str], is_single: bool) -> Values:
    """The words of the command line that may belong to this option."""
    program, parsed = scope.program, scope.program.state(_Parsed)
    words = [word for argument in program.arguments for word in sorted(map(text_of, argument))]
    program.report.spend(len(words))
    if not flags[-1].startswith("-"):
        place, parsed.positionals = parsed.positionals, parsed.positionals + 1
        plain = [word for word in words if not word.startswith("-")]
        # A word's place is certain only if no option can have taken one of the words.
        is_certain = is_single and len(plain) == len(words) == len(program.arguments)
        return frozenset(plain[place : place + 1] if is_certain else plain)
    found = set()
    taking = False
    for word in words:
        if word.startswith("-"):
            start, _, value = word.partition("=")
            taking = any(flag.startswith(start) for flag in flags)
            found |= {value} if taking and value else set()
            found |= {word[2:] for flag in flags if len(flag) == 2 and word.startswith(flag)} - {""}
        elif taking:
            found.add(word)
    return frozenset(found)
