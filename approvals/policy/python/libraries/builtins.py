"""The builtins, and the standard modules that extend them, such as `itertools` and `operator`."""

from functools import partial

from approvals.policy import patterns
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import attributes, containers, functions, registry
from approvals.policy.python.model.kinds import Class, Instance, Named, Partial, Table
from approvals.policy.python.model.scopes import Module, Scope
from approvals.policy.python.model.sets import collection, elements_of, join, order_of, sequence
from approvals.policy.python.model.texts import text_of, texts_of
from approvals.policy.python.model.values import NOTHING, UNKNOWN, Call, Values, one

registry.ORDINARY.add("abc collections contextlib dataclasses enum fnmatch functools itertools")
registry.ORDINARY.add("operator random typing typing_extensions builtins")
registry.ORDINARY.add("types.{SimpleNamespace,MappingProxyType,NoneType,GeneratorType}")
registry.CLOSED.add("contextlib.chdir {dataclasses,typing}.types")
registry.UNSEEN_CODE.names.add("builtins.{eval,exec,compile,__import__,breakpoint}")
registry.UNSEEN_CODE.names.add("types.{FunctionType,CodeType,ModuleType,LambdaType}")
registry.UNSEEN_CODE.names.add("{typing,typing_extensions}.{get_type_hints,ForwardRef}")
registry.INTERNALS.names.add(
    "builtins.{globals,locals,__builtins__,__loader__,__spec__,__build_class__}"
)
registry.INSTALLED.add("typing_extensions")
registry.INTERNALS.attributes.add("_evaluate")
registry.REEXPORTED.add("bltns", "builtins")
registry.IMPLIED.add("bltns", "builtins")
registry.DECODERS.add("fromhex decode encode input bytes bytearray")
registry.CLASSES.add(r"builtins\.(str|bytes)", lambda values: values)
registry.BINDINGS.add("builtins.staticmethod", "staticmethod")
registry.BINDINGS.add("builtins.classmethod", "classmethod")
registry.BINDINGS.add("builtins.property functools.cached_property", "property")
registry.PASSING_ON.add("builtins.{zip,enumerate,reversed}")
registry.PASSING_ON.add("itertools.{chain,islice,cycle,product,zip_longest}")
registry.CALLING.add("builtins.{map,filter,iter}")
registry.ITERATOR_MODULES.add("itertools")
registry.CONSUMING.add("builtins.{list,tuple,set,frozenset,dict,sorted,sum,min,max,any,all,next}")
registry.CONSUMING.add("collections.{Counter,deque,OrderedDict}")
registry.FILE_CALLS.opens("builtins.open")

_MAX_FOLDED_RANGE = 12


def _same_order(scope: Scope, call: Call, step: int = 1) -> Values:
    order = order_of(call.get(0))
    if order is None or len(order) > patterns.MAX_ALTERNATIVES:
        return containers.same_elements(scope, call)
    return sequence(order[::step])


def _one_element(scope: Scope, call: Call) -> Values:
    elements = join([elements_of(call.get(0)), *call.positional[1:], call.get(None, "default")])
    containers.apply_key(scope, call, elements)
    return elements


@registry.CALLS.on("builtins.{min,max}")
def _extreme(scope: Scope, call: Call) -> Values:
    """`min` and `max` pick from their arguments, or from the elements of the only one."""
    if len(call.positional) < 2 and not call.starred:
        return _one_element(scope, call)
    choices = join([*call.positional, call.starred])
    containers.apply_key(scope, call, choices)
    return choices if len(call.positional) > 1 else choices | _one_element(scope, call)


@registry.CALLS.on("builtins.zip itertools.zip_longest")
def _zip(scope: Scope, call: Call) -> Values:
    columns = [elements_of(values) for values in call.positional]
    if call.starred:
        return collection(collection(join([*columns, elements_of(call.starred)])))
    return collection(sequence(columns))


@registry.CALLS.on("builtins.filter")
def _filter(scope: Scope, call: Call) -> Values:
    containers.mapped(scope, call)
    return collection(elements_of(call.get(1)))


@registry.CALLS.on("builtins.range")
def _range(scope: Scope, call: Call) -> Values:
    ends = [end for values in call.positional for end in values]
    numbers = [end for end in ends if isinstance(end, int)]
    if len(numbers) == len(ends) == len(call.positional) and len(numbers) in (1, 2):
        first = range(*numbers)[: _MAX_FOLDED_RANGE + 1]
        if len(first) <= _MAX_FOLDED_RANGE:
            return collection(frozenset(first))
    return UNKNOWN


@registry.CALLS.on("builtins.chr")
def _chr(scope: Scope, call: Call) -> Values:
    return frozenset(chr(n) if isinstance(n, int) and 0 <= n < 128 else OPAQUE for n in call.get(0))


def _known_names(scope: Scope, candidates: Values, owners: Values) -> list[str]:
    """`getattr` and its relatives are ordinary only when the name is known."""
    scope.program.checks += 1
    texts = [text_of(value) for value in candidates - {patterns.UNUSED}]
    known = [text for text in texts if patterns.is_known(text)]
    if len(known) < len(texts):
        # Going through the fields of the code's own object reaches nothing but those fields.
        is_own = all(isinstance(owner, Instance) for owner in owners)
        if is_own and not any(patterns.OPAQUE in text or "__" in text for text in texts):
            scope.escape(owners)
        else:
            message = "Looks up an attribute whose name is only known at run time."
            scope.flag(Category.DYNAMIC_CODE, message)
    return known


@registry.CHECKED_CALLS.on("builtins.getattr")
def _get_attribute(scope: Scope, call: Call) -> Values:
    owners = call.get(0) or UNKNOWN
    known = _known_names(scope, call.get(1), owners)
    found = [attributes.attribute(scope, owners, name) for name in known]
    return join([*found, call.get(2), UNKNOWN if len(known) < len(call.get(1)) else NOTHING])


@registry.CHECKED_CALLS.on("builtins.{setattr,delattr}")
def _set_attribute(scope: Scope, call: Call) -> Values:
    owners = call.get(0) or UNKNOWN
    for name in _known_names(scope, call.get(1), owners):
        attributes.store(scope, owners, name, call.get(2))
    scope.escape(call.get(2))
    return UNKNOWN


@registry.CHECKED_CALLS.on("builtins.vars")
def _variables(scope: Scope, call: Call) -> Values:
    owners = call.get(0)
    if not call.positional or any(isinstance(owner, Named | Module) for owner in owners):
        scope.flag(Category.DYNAMIC_CODE, registry.INTERNALS.sentence("Uses", "vars"))
        return UNKNOWN
    return scope.escape_arguments(call)


@registry.CHECKED_CALLS.on("operator.attrgetter")
def _attribute_getter(scope: Scope, call: Call) -> Values:
    for dotted in _known_names(scope, join(call.everything()), UNKNOWN):
        for name in dotted.split("."):
            scope.escape(attributes.attribute(scope, UNKNOWN, name))
    return UNKNOWN


@registry.CHECKED_CALLS.on("operator.methodcaller")
def _method_caller(scope: Scope, call: Call) -> Values:
    for name in _known_names(scope, call.get(0), UNKNOWN):
        method = attributes.attribute(scope, UNKNOWN, name)
        scope.invoke(method, call.with_positional(call.positional[1:]))
    return UNKNOWN


@registry.CALLS.on("builtins.super")
def _parent_of_self(scope: Scope, call: Call) -> Values:
    """`super()`: the same object, with its methods looked up from the base classes on."""
    function = scope.function
    if function is None or function.owner is None or not function.node.args.args:
        return UNKNOWN
    above = Class(function.owner.bases, {})
    selves = scope.lookup(function.node.args.args[0].arg) or UNKNOWN
    return join(
        one(Instance(above, s.members)) if isinstance(s, Instance) else UNKNOWN for s in selves
    )


@registry.CALLS.on("collections.namedtuple")
def _named_tuple(scope: Scope, call: Call) -> Values:
    """Followed if its fields are spelt out and have no defaults."""
    given = call.get(1, "field_names")
    words = order_of(given) or [given]
    if call.keywords.keys() - {"typename", "field_names"} or any(len(w) != 1 for w in words):
        return scope.escape_arguments(call)
    text = " ".join(text_of(*word) for word in words)
    if not patterns.is_known(text):
        return scope.escape_arguments(call)
    return one(Class(one(functions.NAMED_TUPLE), {}, text.replace(",", " ").split()))


@registry.CALLS.on("dataclasses.replace")
def _replaced(scope: Scope, call: Call) -> Values:
    """It calls the class again."""
    found = []
    for old in call.get(0):
        if isinstance(old, Instance) and not old.escaped and not call.double_starred:
            kept = {name: values for name, values in old.members.items() if values}
            found.append(functions.instantiate(scope, old.of, Call([], kept | call.keywords)))
        else:
            found.append(scope.escape_arguments(call))
    return join(found)


@registry.CALLS.on(
    """functools.{lru_cache,cache,total_ordering} contextlib.contextmanager abc.abstractmethod
    dataclasses.dataclass enum.unique typing.{final,overload,runtime_checkable}"""
)
def _transparent(scope: Scope, call: Call) -> Values:
    """A decorator that leaves a function's arguments as they are. It may take options first."""
    if call.positional and not all(isinstance(value, int | None) for value in call.positional[0]):
        return call.positional[0]
    return one(Named("functools.cache"))


_SHORT_RULES: dict[str, registry.CallRule] = {
    # These only look at what they are given.
    """builtins.{print,len,isinstance,issubclass,hasattr,callable,repr,id,dir,int,float,bool}
    builtins.{round,abs,any,all}""": lambda s, c: UNKNOWN,
    "builtins.str": lambda s, c: texts_of(c.get(0)) if c.get(0) != UNKNOWN else UNKNOWN,
    "builtins.dict collections.OrderedDict": lambda s, c: containers.fill(s, Table(), c),
    "builtins.{list,tuple}": _same_order,
    "builtins.next random.choice": _one_element,
    "builtins.map": containers.mapped,
    "builtins.reversed": partial(_same_order, step=-1),
    """builtins.{sorted,set,frozenset} collections.deque itertools.{islice,cycle} random.sample
    fnmatch.filter""": containers.same_elements,
    "builtins.iter": lambda s, c: (
        containers.same_elements(s, c) if len(c.positional) == 1 else s.escape_arguments(c)
    ),
    "builtins.enumerate": lambda s, c: collection(sequence([UNKNOWN, elements_of(c.get(0))])),
    "itertools.product": lambda s, c: s.escape_arguments(c) if c.keywords else _zip(s, c),
    "itertools.chain": lambda s, c: collection(
        join(map(elements_of, filter(None, c.everything())))
    ),
    "functools.partial": lambda s, c: one(Partial(c.get(0), c.with_positional(c.positional[1:]))),
    "functools.wraps": lambda s, c: _transparent(s, Call()),
    "contextlib.{closing,nullcontext}": lambda s, c: c.get(0),
    "dataclasses.field": lambda s, c: (
        c.get(None, "default") or s.invoke(c.get(None, "default_factory"), Call())
    ),
    "types.SimpleNamespace": lambda s, c: one(Instance(Class(NOTHING, {}), dict(c.keywords))),
}
for callees, rule in _SHORT_RULES.items():
    registry.CALLS.add(callees, rule)
