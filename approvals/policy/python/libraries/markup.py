"""XML, HTML and YAML, beyond the standard library and YAML's loaders."""

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import UNUSED
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.values import Call

registry.LIBRARIES.add("bs4")
registry.CLOSED.add("bs4.diagnose")
registry.ORDINARY.add(
    """html5lib.{parse,parseFragment,HTMLParser,serialize} lxml.builder.{E,ElementMaker}
    lxml.etree.{parse,iterparse,iterwalk,fromstring,XML,HTML,tostring,indent,dump,iselement}
    lxml.etree.{Element,SubElement,ElementTree,Comment,CDATA,QName,XPath}
    lxml.etree.{XMLParser,HTMLParser,strip_*,cleanup_namespaces,register_namespace,LXML_VERSION}
    lxml.etree.{Error,LxmlError,ParseError,ParserError,XMLSyntaxError,XPathEvalError}
    lxml.html.{parse,fromstring,tostring,HTMLParser,HtmlElement,Element}
    lxml.html.{document,fragment,fragments}_fromstring lxml.objectify.{parse,fromstring}
    yaml.{Dumper,SafeDumper,CDumper,CSafeDumper,add_representer,MarkedYAMLError}
    yaml.{parser.ParserError,scanner.ScannerError}"""
)
registry.INSTALLED.add("lxml html5lib soupsieve webencodings yaml")
registry.NETWORK.names.add("lxml.html.{submit_form,open_http_urllib}")
registry.PROCESS.names.add("lxml.html.open_in_browser")
# A style sheet is a program, which can read and write files. The others follow a document's links.
registry.UNSEEN_CODE.names.add("lxml.{etree.XSLT,isoschematron}")
registry.UNSEEN_CODE.attributes.add("xslt parseXSL")
registry.OUTSIDE.names.add("lxml.{etree.XInclude,ElementInclude}")
registry.OUTSIDE.attributes.add("xinclude")
registry.REEXPORTED.add("etree", "lxml.etree")
registry.FILE_CALLS.reads("lxml.{etree,html,objectify}.parse")
registry.FILE_CALLS.reads("lxml.etree.ElementTree", position=None)
registry.FILE_METHODS.writes("write_c14n")

_KEEP_TO_THE_DOCUMENT: dict[str, set[object]] = {
    "resolve_entities": {False, "internal"},
    "no_network": {True},
    **{name: {False} for name in ("load_dtd", "dtd_validation", "attribute_defaults")},
}


@registry.CHECKED_CALLS.on("lxml.etree.XMLParser")
def _check_parser(scope: Scope, call: Call) -> None:
    scope.program.checks += 1
    options = _KEEP_TO_THE_DOCUMENT.items()
    if not all(call.get(None, name) <= {*safe, UNUSED} for name, safe in options):
        message = "Lets an XML document choose other files or addresses to read."
        scope.flag(Category.OUTSIDE_WORKSPACE, message)


@registry.CHECKED_CALLS.on("lxml.etree.iterparse")
def _parse_in_steps(scope: Scope, call: Call) -> None:
    file_calls.touch(scope, call.get(0, "source"), Access.READ)
    _check_parser(scope, call)
