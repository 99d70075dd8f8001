"""The parts of unittest that run the program's own tests, without finding any by name."""

from approvals.policy.python.engine import registry
from approvals.policy.python.model.scopes import Scope

registry.ORDINARY.add(
    """unittest.{TestLoader,makeSuite,TestResult,IsolatedAsyncioTestCase,SkipTest,expectedFailure}
    unittest.{skip,skipIf,skipUnless} unittest.defaultTestLoader.loadTestsFromTestCase
    unittest.mock.{Mock,MagicMock,call,ANY}"""
)
registry.CLOSED.add("unittest.TestLoader.*")


@registry.MENTIONS.on(r"unittest\.TestLoader")
def _note_loader(scope: Scope) -> None:
    scope.program.seen.add("test loader")


@registry.ATTRIBUTES.on("discover loadTestsFrom{Name,Names,Module}")
def _find_tests(scope: Scope, name: str) -> None:
    if "test loader" in scope.program.seen:
        risk = registry.UNSEEN_CODE
        scope.program.report.flag(risk.category, risk.sentence("Uses", name), runs_unread=True)
