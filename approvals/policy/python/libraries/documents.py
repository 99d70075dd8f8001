"""Spreadsheets, PDFs, Word and PowerPoint files, and images."""

import re

from approvals.policy.common.files import Access
from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import file_calls, registry
from approvals.policy.python.engine.registry import FileCall
from approvals.policy.python.model.kinds import Handle
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.sets import join
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Call, Values, one

registry.LIBRARIES.add("openpyxl xlsxwriter xlrd xlwt")
registry.CLOSED.add("xlsxwriter.{packager,workbook.ZipFile} xlrd.formula.opr")
registry.INSTALLED.add("et_xmlfile docx pptx pypdf reportlab fpdf")
registry.FILE_CALLS.reads("openpyxl.{open,drawing.image.Image} xlrd.{inspect_format,dump}")
registry.FILE_CALLS.reads("xlsxwriter.image.Image")
registry.FILE_CALLS.writes("xlsxwriter{,.workbook}.Workbook")
registry.FILE_METHODS.reads("{load,open}_workbook add_picture insert_{picture,bitmap}")

registry.ORDINARY.add(
    """docx.{Document,shared,enum,document.Document,section.Section,table.Table}
    docx.text.{paragraph.Paragraph,run.Run} docx.opc.{constants,exceptions}
    docx.oxml.{OxmlElement,parse_xml,ns,table.CT_Tbl,text.paragraph.CT_P}
    docx.oxml.shared.{OxmlElement,qn} pptx.{Presentation,util,enum,exc,dml.color,chart.data}
    pptx.oxml.{parse_xml,ns,xmlchemy.OxmlElement}"""
)
registry.FILE_CALLS.reads("docx.Document pptx.Presentation")

registry.ORDINARY.add(
    """{pypdf,PyPDF2}.{PdfReader,PdfWriter,PdfMerger,PageObject,PageRange,PaperSize,Transformation}
    {pypdf,PyPDF2}.{errors,annotations} pypdf.generic.{Name,Number,TextString,Rectangle}Object
    fpdf.{FPDF,Align,FontFace,TextStyle,XPos,YPos,enums,fonts.FontFace}
    reportlab.{pdfgen.canvas.Canvas,lib.utils.ImageReader}
    reportlab.lib.{pagesizes,units,styles,enums,colors}
    reportlab.platypus.{Simple,Base}DocTemplate reportlab.platypus{,.tables}.{,Long}Table{,Style}
    reportlab.platypus.{Paragraph,Frame,PageTemplate,NextPageTemplate,Preformatted}
    reportlab.platypus{,.flowables}.{Spacer,PageBreak,CondPageBreak,Image,KeepTogether,HRFlowable}
    reportlab.platypus{,.flowables}.{ListFlowable,ListItem,Flowable}
    reportlab.platypus.tableofcontents.TableOfContents
    reportlab.pdfbase.pdfmetrics.{registerFont,registerFontFamily,stringWidth}
    reportlab.pdfbase.{ttfonts.TTFont,cidfonts.UnicodeCIDFont}
    reportlab.graphics.shapes.{Drawing,Rect,Line,Circle,String,Group}
    reportlab.graphics.charts.{piecharts.Pie,legends.Legend,linecharts.HorizontalLineChart}
    reportlab.graphics.charts.barcharts.{Vertical,Horizontal}BarChart"""
)
registry.UNVETTED.add("{fitz,pymupdf,pdfplumber}.open pdfminer.high_level.extract_text")
registry.UNSEEN_CODE.names.add("reportlab.lib.colors.rl_*")
registry.UNSEEN_CODE.attributes.add("docExec docEval docAssign")
registry.DELETION.attributes.add("saveIncr")
registry.FILE_CALLS.reads(
    """{pypdf,PyPDF2}.PdfReader {fitz,pymupdf,pdfplumber}.open pdfminer.high_level.extract_text
    reportlab.{platypus.Image,platypus.flowables.Image,lib.utils.ImageReader}"""
)
registry.FILE_CALLS.reads("reportlab.pdfbase.ttfonts.TTFont", position=1)
registry.FILE_CALLS.writes("reportlab.pdfgen.canvas.Canvas")
registry.FILE_CALLS.writes("reportlab.platypus.{Simple,Base}DocTemplate")
registry.FILE_METHODS.reads("draw{,Inline}Image")
registry.CLASSES.add(r"fpdf\.FPDF", lambda values: values)
registry.COLUMNS.add("image output cell")

registry.LIBRARIES.add("PIL skimage wordcloud")
registry.UNVETTED.add(
    """cv2.{imread,imwrite,resize,cvtColor,Canny,GaussianBlur,medianBlur,threshold,findContours}
    cv2.{drawContours,contourArea,boundingRect,calcHist,equalizeHist,erode,dilate,rectangle}
    cv2.{adaptiveThreshold,morphologyEx,getStructuringElement,Laplacian,Sobel,absdiff,inRange}
    cv2.{connectedComponents*,bitwise_*,putText,circle,line,split,merge,arcLength,moments}
    cv2.{COLOR_*,IMREAD_*,INTER_*,THRESH_*,RETR_*,CHAIN_*,MORPH_*,ADAPTIVE_*,FONT_*,CV_*}"""
)
registry.NETWORK.names.add("skimage.data")
# An image's own `show` only keeps a picture. These choose the viewer, or read the screen.
registry.PROCESS.names.add("PIL.{ImageShow,ImageGrab}")
registry.UNSEEN_CODE.names.add("PIL.ImageMath")
registry.FILE_CALLS.reads("PIL.{Image.open,ImageFont.truetype}")
registry.FILE_CALLS.writes("cv2.imwrite")

_PDF_WRITER = "pdf-writer"
_ACTIVE_TAG = re.compile(rf"<\s*(img|ondraw|index)\b|{OPAQUE}", re.IGNORECASE)
_PICTURE = re.compile(
    r"""<img(?:\s+(?:width|height|valign|align)=["']?[\w.%]*["']?|\s+src=(["'])([^"'&<>]*)\1)*+\s*/?>"""
)


@registry.METHODS.on(
    """insert_image embed_image set_background add_vba_project add_movie add_ole_object image
    add_font embed_file file_attachment_annotation set_page_background preload_image"""
)
def _embed(scope: Scope, call: Call) -> None:
    """These copy a file into the document. Where its name comes among the arguments varies."""
    named = (v for name, v in call.keywords.items() if name not in ("link", "alt_text", "title"))
    given = join([*call.positional, call.starred, *named])
    file_calls.touch(scope, file_calls.file_like(given), Access.READ)


@registry.METHODS.on("cell")
def _cell(scope: Scope, call: Call) -> None:
    if "img" in call.keywords:
        file_calls.touch(scope, call.keywords["img"], Access.READ)


@registry.MENTIONS.on(r"fpdf(\..*)?")
def _note_fpdf(scope: Scope) -> None:
    scope.program.seen.add("fpdf")


@registry.METHODS.on("output")
def _output(scope: Scope, call: Call) -> None:
    if "fpdf" in scope.program.seen:
        file_calls.touch(scope, call.get(0, "name") - {""}, Access.WRITE)


@registry.CHECKED_CALLS.on("{pypdf,PyPDF2}.Pdf{Writer,Merger}")
def _make_writer(scope: Scope, call: Call) -> Values:
    """It may start from the file that it is given first, and `with` saves to that file."""
    file_calls.touch(scope, file_calls.file_like(call.get(0, "fileobj")), Access.WRITE)
    file_calls.touch(scope, file_calls.file_like(call.get(1, "clone_from")), Access.READ)
    scope.escape_arguments(call)
    return one(Handle(_PDF_WRITER))


@registry.OBJECTS.on(_PDF_WRITER)
def _call_writer_method(scope: Scope, writer: Handle, name: str, call: Call) -> Values:
    if name == "write":
        file_calls.touch(scope, call.get(0, "stream", "fileobj"), Access.WRITE)
    elif name in ("append", "merge"):  # they take an open reader too
        sources = call.get(int(name == "merge"), "fileobj")
        texts = frozenset(source for source in sources if isinstance(source, str))
        file_calls.touch(scope, texts | file_calls.file_like(sources), Access.READ)
    return scope.escape_arguments(call)


@registry.FAMILIES.on(r"reportlab\.platypus\..*")
def _paragraph(scope: Scope, call: Call) -> None:
    _check_markup(scope, call.get(0, "text"))


@registry.METHODS.on("write_html")
def _write_html(scope: Scope, call: Call) -> None:
    """A PDF takes markup, and a chart takes a path."""
    given = call.get(0, "text", "file")
    markup = frozenset(text for text in given if isinstance(text, str) and "<" in text)
    if "fpdf" in scope.program.seen:
        _check_markup(scope, markup)
        call = Call([given - markup])
    file_calls.apply(scope, FileCall(Access.WRITE), call)


def _check_markup(scope: Scope, texts: Values) -> None:
    """It can load pictures from anywhere, and call back into the program."""
    scope.program.checks += 1
    for text in map(text_of, texts):
        for tag in _ACTIVE_TAG.finditer(text):
            picture = _PICTURE.match(text, tag.start())
            if not picture or picture[0].count("src=") != 1:
                scope.flag(Category.UNRECOGNISED, "Has markup that may load or run things.")
                break
            file_calls.touch(scope, one(picture[2]), Access.READ)
