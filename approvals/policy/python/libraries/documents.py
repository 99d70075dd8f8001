"""Spreadsheets, PDFs, Word and PowerPoint files, and images."""

import re

from approvals.policy.findings import Category
from approvals.policy.patterns import OPAQUE
from approvals.policy.python.engine import registry
from approvals.policy.python.model.scopes import Scope
from approvals.policy.python.model.texts import text_of
from approvals.policy.python.model.values import Call

registry.LIBRARIES.add("openpyxl xlsxwriter xlrd")
registry.UNVETTED.add(
    """{pypdf,PyPDF2}.{PdfReader,PdfWriter} {fitz,pymupdf}.open docx.{Document,shared,enum}
    pdfminer.high_level.extract_text pptx.{Presentation,util,enum,dml.color,chart.data}
    reportlab.{pdfgen.canvas.Canvas,lib.pagesizes,lib.units,lib.styles,lib.enums}
    reportlab.lib.colors.{HexColor,black,white*,gr*,light*,dark*,blue,red,navy,beige}
    reportlab.platypus.{SimpleDocTemplate,Paragraph,Spacer,Table,TableStyle,PageBreak,Image}"""
)
registry.INSTALLED.add("et_xmlfile")
registry.DELETION.attributes.add("saveIncr")
registry.FILE_CALLS.reads(
    """openpyxl.{open,drawing.image.Image} {pypdf,PyPDF2}.PdfReader {fitz,pymupdf}.open
    docx.Document pptx.Presentation reportlab.platypus.Image pdfminer.high_level.extract_text"""
)
registry.FILE_CALLS.writes("xlsxwriter.Workbook")
registry.FILE_CALLS.writes("reportlab.{pdfgen.canvas.Canvas,platypus.SimpleDocTemplate}")
registry.FILE_METHODS.reads("{load,open}_workbook add_picture draw{,Inline}Image")

_ACTIVE_MARKUP = re.compile(rf"<\s*\w+\s+\w+\s*=|{OPAQUE}")

registry.LIBRARIES.add("PIL skimage wordcloud")
registry.UNVETTED.add(
    """cv2.{imread,imwrite,resize,cvtColor,Canny,GaussianBlur,medianBlur,threshold,findContours}
    cv2.{drawContours,contourArea,boundingRect,calcHist,equalizeHist,erode,dilate,rectangle}
    cv2.{adaptiveThreshold,morphologyEx,getStructuringElement,Laplacian,Sobel,absdiff,inRange}
    cv2.{connectedComponents*,bitwise_*,putText,circle,line,split,merge,arcLength,moments}
    cv2.{COLOR_*,IMREAD_*,INTER_*,THRESH_*,RETR_*,CHAIN_*,MORPH_*,ADAPTIVE_*,FONT_*,CV_*}
    pdfplumber.open"""
)
registry.NETWORK.names.add("skimage.data")
registry.PROCESS.names.add("PIL.{ImageShow,ImageGrab,Image.Image.show}")
registry.UNSEEN_CODE.names.add("PIL.ImageMath")
registry.FILE_CALLS.reads("PIL.{Image.open,ImageFont.truetype} pdfplumber.open")
registry.FILE_CALLS.writes("cv2.imwrite")


@registry.FAMILIES.on(r"reportlab(\..*)?")
def _check_markup(scope: Scope, call: Call) -> None:
    """ReportLab's paragraphs can load pictures from anywhere, and evaluate their attributes."""
    if any(_ACTIVE_MARKUP.search(text_of(text)) for text in call.get(0, "text")):
        scope.flag(Category.UNRECOGNISED, "Has markup that may load or run things.")


@registry.MENTIONS.on("(PIL|wordcloud|pdfplumber).*")
def _note_images(scope: Scope) -> None:
    """They give Pillow's images, which cannot be told from a figure once they are worked on."""
    scope.program.seen.add("images")


@registry.ATTRIBUTES.on("show")
def _show(scope: Scope, name: str) -> None:
    if "images" in scope.program.seen:
        scope.flag(Category.PROCESS, "May show an image, which starts a viewer.")
