"""Lists and dictionaries: what goes in may come out anywhere."""

from approvals.policy import patterns
from approvals.policy.patterns import DATA, UNUSED
from approvals.policy.python.engine import registry
from approvals.policy.python.model.kinds import Instance, Items, Named, Table
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import collection, elements_of, join, order_of, sequence
from approvals.policy.python.model.texts import combinations
from approvals.policy.python.model.values import NONE, NOTHING, UNKNOWN, Call, Values, one


def item(scope: Scope, holders: Values, keys: Values) -> Values:
    if holders is UNKNOWN:
        return UNKNOWN
    scope.program.report.spend(len(holders) * len(keys))
    return join([_item_of(holder, key) for holder in holders for key in keys])


def _item_of(holder: object, key: object) -> Values:
    if isinstance(holder, Table):
        if _is_exact(key):
            return holder.entries.get(key, NOTHING) | holder.unplaced
        return holder.elements
    if isinstance(holder, Items | Instance):
        order = holder.order
        if order is not None and isinstance(key, int) and -len(order) <= key < len(order):
            return order[key]
    if isinstance(holder, Items):
        return holder.elements
    if isinstance(holder, str) and isinstance(key, int) and patterns.is_known(holder):
        return one(holder[key : key + 1 or None])
    return elements_of(one(holder))


def sliced(holders: Values, bounds: list[Values]) -> Values:
    found = []
    for holder, *ends in combinations([holders, *bounds]):
        cut: slice | None = (
            slice(*ends) if all(isinstance(e, int | None) for e in ends) and ends[2] != 0 else None
        )
        if isinstance(holder, str):
            found.append(one(_sliced_text(holder, cut)))
        elif not isinstance(holder, Items):
            found.append(UNKNOWN)
        elif cut and holder.order is not None and len(holder.order) <= patterns.MAX_ALTERNATIVES:
            found.append(sequence(holder.order[cut]))
        else:
            found.append(collection(holder.elements))
    return join(found)


def _sliced_text(pattern: str, cut: slice | None) -> str:
    if cut and patterns.is_known(pattern):
        return pattern[cut]
    if cut and not cut.start and cut.step is None and cut.stop is not None:
        # Cutting the end off: never cut into, or past, a part that is not known.
        removed = pattern[cut.stop :] if cut.stop < 0 else DATA
        return pattern[cut] if patterns.is_known(removed) else pattern
    return pattern if pattern == UNUSED else patterns.summarise([pattern])


def store(scope: Scope, holders: Values, keys: Values, values: Values) -> None:
    for holder in holders:
        if isinstance(holder, Table):
            put(scope, holder, keys, values)
        elif isinstance(holder, Items):
            add(scope, holder, values)
        else:
            for rule in registry.ITEM_STORES if isinstance(holder, Named) else ():
                rule(scope, keys, values)
            scope.escape(values)


def put(scope: Scope, table: Table, keys: Values, values: Values) -> None:
    scope.program.report.spend(len(keys))
    is_new = False
    for key in keys:
        if _is_exact(key):
            held = table.entries.get(key, NOTHING)
            is_new |= not values <= held
            table.entries[key] = join([held, values])
        else:
            is_new |= not (values <= table.unplaced and key in table.keys)
            table.unplaced = join([table.unplaced, values])
    table.keys = join([table.keys, keys])
    table.elements = join([table.elements, values])
    if table.escaped:
        scope.escape(values)
    if is_new:
        scope.program.watches.note_change(table)


def add(scope: Scope, items: Items, values: Values) -> None:
    is_new = items.order is not None or not values <= items.elements
    items.elements = join([items.elements, values])
    items.order = None
    if items.escaped:
        scope.escape(values)
    if is_new:
        scope.program.watches.note_change(items)


def shuffle(scope: Scope, holders: Values) -> None:
    for holder in holders:
        if isinstance(holder, Items) and holder.order is not None:
            holder.order = None
            scope.program.watches.note_change(holder)


def update(scope: Scope, table: Table, sources: Values) -> None:
    for source in sources:
        if isinstance(source, Table):
            for key, values in list(source.entries.items()):
                put(scope, table, one(key), values)
            if source.unplaced:
                put(scope, table, source.keys | UNKNOWN, source.unplaced)
            continue
        for pair in elements_of(one(source)):
            order = order_of(one(pair))
            keys, values = order if order and len(order) == 2 else [elements_of(one(pair))] * 2
            put(scope, table, keys, values)


def grow(scope: Scope, holders: Values, extra: Values) -> Values:
    """`+=` and `|=`, which change a container in place. Gives the containers changed."""
    for holder in holders:
        if isinstance(holder, Items):
            add(scope, holder, elements_of(extra))
        elif isinstance(holder, Table):
            update(scope, holder, extra)
    return frozenset(holder for holder in holders if isinstance(holder, Items | Table))


def spread_keywords(call: Call, sources: Values) -> None:
    for source in sources:
        if not isinstance(source, Table):
            unused = source == patterns.UNUSED
            call.double_starred |= one(source) if unused else UNKNOWN
            continue
        call.double_starred |= source.unplaced
        for key, values in source.entries.items():
            call.keywords[str(key)] = call.keywords.get(str(key), NOTHING) | values


def call_list_method(scope: Scope, items: Items, name: str, call: Call) -> Values:
    if name in ("append", "appendleft", "add", "insert"):
        add(scope, items, call.get(1 if name == "insert" else 0))
    elif name in ("extend", "update"):
        add(scope, items, join(map(elements_of, filter(None, call.everything()))))
    elif name in ("copy", "difference", "intersection"):
        return collection(items.elements)
    elif name in ("pop", "popleft", "remove", "reverse", "sort", "discard", "clear"):
        shuffle(scope, one(items))
        apply_key(scope, call, items.elements)
        return items.elements
    elif name not in ("index", "count"):
        scope.escape(one(items))
        scope.escape_arguments(call)
    return UNKNOWN


def call_dict_method(scope: Scope, table: Table, name: str, call: Call) -> Values:
    if name in ("get", "pop", "setdefault"):
        if name == "setdefault":
            put(scope, table, call.get(0), call.get(1) or NONE)
        return item(scope, one(table), call.get(0)) | call.get(1)
    if name == "update":
        fill(scope, table, call)
        return NONE
    if name == "items":
        return collection(sequence([table.keys or UNKNOWN, table.elements or UNKNOWN]))
    if name in ("keys", "values"):
        return collection(table.keys if name == "keys" else table.elements)
    if name == "copy":
        return fill(scope, Table(), Call([one(table)]))
    scope.escape(one(table))
    return scope.escape_arguments(call)


def fill(scope: Scope, table: Table, call: Call) -> Values:
    """The arguments of `dict()` or `update()`."""
    update(scope, table, call.positional[0] if call.positional else call.starred)
    for name, values in call.keywords.items():
        put(scope, table, one(name), values)
    if call.double_starred:
        put(scope, table, UNKNOWN, call.double_starred)
    return one(table)


def same_elements(scope: Scope, call: Call) -> Values:
    """The rule for a function such as `sorted`."""
    elements = elements_of(call.get(0, "iterable")) if call.get(0, "iterable") else NOTHING
    apply_key(scope, call, elements)
    return collection(elements)


def mapped(scope: Scope, call: Call) -> Values:
    """The rule for a function such as `map`."""
    columns = [elements_of(values) for values in call.positional[1:]]
    return collection(scope.invoke(call.get(0), Call(columns, starred=call.starred)))


def apply_key(scope: Scope, call: Call, elements: Values) -> None:
    if key := call.keywords.get("key"):
        scope.invoke(key, Call([elements or UNKNOWN]))


def _is_exact(key: object) -> bool:
    return patterns.is_known(key) if isinstance(key, str) else isinstance(key, int)
