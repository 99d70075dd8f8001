from graphlib import TopologicalSorter

import grimp

# A word can hold a command, and a command can run a script.
SHELL_INTERPRETER = {f"approvals.policy.shell.{name}" for name in ("script", "commands", "words")}


def test_no_modules_import_each_other_but_the_shell_interpreter():
    packages = ("approvals", "console", "sandbox", "mayrun", "mayrun_verify")
    graph, order = grimp.build_graph(*packages, cache_dir=None), TopologicalSorter()
    for module in graph.modules:
        imported = graph.find_modules_directly_imported_by(module)
        order.add(module, *imported - (SHELL_INTERPRETER if module in SHELL_INTERPRETER else set()))

    assert set(order.static_order()) == graph.modules > SHELL_INTERPRETER
