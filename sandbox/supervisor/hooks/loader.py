"""Imports Mayrun's modules into an interpreter that runs code, and leaves none in `sys.modules`.

A workspace module may be named `sandbox`, and no file on the path may take their place.
"""

from __future__ import annotations

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(sources: dict[str, str], wanted: str) -> Any:
    modules: dict[str, Any] = {}

    def module_named(name: str) -> Any:
        if name not in modules:
            module = type(sys)(name)
            vars(module)["__builtins__"] = own_builtins
            exec(compile(sources[name], name, "exec", dont_inherit=True), vars(module))
            modules.setdefault(name, module)  # another thread may have been quicker
        return modules[name]

    def own_import(name: str, scope: Any, local: Any, fromlist: Any, level: int) -> Any:
        if name not in sources:
            return builtins.__import__(name, scope, local, fromlist, level)
        for member in fromlist:
            if f"{name}.{member}" in sources:
                setattr(module_named(name), member, module_named(f"{name}.{member}"))
        return module_named(name)

    own_builtins = vars(builtins) | {"__import__": own_import}
    return module_named(wanted)
