"""Builtins and their like that make, rearrange or pick from collections."""

from functools import partial

from approvals.policy import patterns
from approvals.policy.python import (
    calls,
    containers,
    functions,
    text,
)
from approvals.policy.python.scopes import Handler, Scope
from approvals.policy.python.values import (
    NOTHING,
    UNKNOWN,
    Call,
    Table,
    Values,
    collection,
    elements_of,
    join,
    order_of,
    sequence,
)
from approvals.policy.wordlists import by_word

_MAX_FOLDED_RANGE = 12


def _same_elements(scope: Scope, call: Call) -> Values:
    elements = elements_of(call.get(0, "iterable")) if call.get(0, "iterable") else NOTHING
    text.apply_key(scope, call, elements)
    return collection(elements)


def _same_order(scope: Scope, call: Call, step: int = 1) -> Values:
    order = order_of(call.get(0))
    if order is None or len(order) > patterns.MAX_ALTERNATIVES:
        return _same_elements(scope, call)
    return sequence(order[::step])


def _one_element(scope: Scope, call: Call) -> Values:
    elements = join([elements_of(call.get(0)), *call.positional[1:], call.get(None, "default")])
    text.apply_key(scope, call, elements)
    return elements


def _extreme(scope: Scope, call: Call) -> Values:
    """`min` and `max` pick from their arguments, or from the elements of the only one."""
    if len(call.positional) < 2 and not call.starred:
        return _one_element(scope, call)
    choices = join([*call.positional, call.starred])
    text.apply_key(scope, call, choices)
    return choices if len(call.positional) > 1 else choices | _one_element(scope, call)


def _zip(scope: Scope, call: Call) -> Values:
    columns = [elements_of(values) for values in call.positional]
    if call.starred:
        return collection(collection(join([*columns, elements_of(call.starred)])))
    return collection(sequence(columns))


def _map(scope: Scope, call: Call) -> Values:
    columns = [elements_of(values) for values in call.positional[1:]]
    return collection(calls.invoke(scope, call.get(0), Call(columns, starred=call.starred)))


def _filter(scope: Scope, call: Call) -> Values:
    _map(scope, call)
    return collection(elements_of(call.get(1)))


def _range(scope: Scope, call: Call) -> Values:
    ends = [end for values in call.positional for end in values]
    numbers = [end for end in ends if isinstance(end, int)]
    if len(numbers) == len(ends) == len(call.positional) and len(numbers) in (1, 2):
        first = range(*numbers)[: _MAX_FOLDED_RANGE + 1]
        if len(first) <= _MAX_FOLDED_RANGE:
            return collection(frozenset(first))
    return UNKNOWN


HANDLERS: dict[str, Handler] = by_word(
    {
        "builtins.range": _range,
        "builtins.dict collections.OrderedDict": lambda s, c: containers.fill(s, Table(), c),
        "builtins.{list,tuple}": _same_order,
        "builtins.reversed": partial(_same_order, step=-1),
        """builtins.{sorted,set,frozenset} collections.deque itertools.{islice,cycle}
        random.sample fnmatch.filter tqdm.{tqdm,auto.tqdm}""": _same_elements,
        "builtins.iter": lambda s, c: (
            _same_elements(s, c) if len(c.positional) == 1 else functions.escape_arguments(s, c)
        ),
        "builtins.next random.choice": _one_element,
        "builtins.{min,max}": _extreme,
        "builtins.zip itertools.zip_longest": _zip,
        "itertools.product": lambda s, c: (
            _zip(s, c) if not c.keywords else functions.escape_arguments(s, c)
        ),
        "builtins.enumerate": lambda s, c: collection(sequence([UNKNOWN, elements_of(c.get(0))])),
        "builtins.map": _map,
        "builtins.filter": _filter,
        "itertools.chain": lambda s, c: collection(
            join(map(elements_of, filter(None, c.everything())))
        ),
    }
)
