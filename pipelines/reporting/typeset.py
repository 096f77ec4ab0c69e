"""The paragraphs, tables, pictures and PSA curve of the PDF."""

import datetime
import io
from collections.abc import Sequence
from xml.sax.saxutils import escape

from PIL import Image
from reportlab import platypus, rl_config
from reportlab.graphics import shapes
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import registerFont, registerFontFamily
from reportlab.pdfbase.ttfonts import TTFont

from pipelines.records.findings import Event, Group
from pipelines.reporting.document import Section, value_text
from pipelines.reporting.panel import BOLD_FONT, FONT

Block = list[platypus.Flowable]

_REGULAR, _BOLD = TTFont("Report", FONT), TTFont("Report-Bold", BOLD_FONT)
registerFont(_REGULAR)
registerFont(_BOLD)
registerFontFamily("Report", normal="Report", bold="Report-Bold")
# DICOM carries bytes, and ASCII85 would make the pictures a quarter larger and slower to write.
rl_config.useA85 = 0

INK, FAINT, ACCENT, WARNING, RULE = "#000000", "#555555", "#0b5a8a", "#a33a00", "#c8c8c8"
BODY, SMALL = 8.5, 7.0
_LONGEST_BESIDE_LABEL = 24
_MAX_LABELLED_PSA = 9


def printable(text: str) -> bool:
    """Whether the typeface has every letter."""
    return all(ord(letter) in _REGULAR.face.charToGlyph for letter in text)


def text(markup: str, size: float = BODY, colour: str = INK, **style: float) -> platypus.Paragraph:
    """A paragraph. Whatever came from outside must be escaped before it joins the markup."""
    return platypus.Paragraph(
        markup,
        ParagraphStyle("", fontName="Report", fontSize=size, leading=1.27 * size, textColor=colour, **style),
    )


def heading(title: str, size: float = 10) -> platypus.Flowable:
    return text(f"<b>{escape(title)}</b>", size, ACCENT, spaceBefore=0.8 * size, spaceAfter=2)


def table(
    rows: Sequence[Sequence[object]], widths: Sequence[float], *, ruled: bool = False
) -> platypus.Table:
    style: list[tuple[object, ...]] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("FONT", (0, 0), (-1, -1), "Report", 1),
    ]
    for side, points in (("LEFT", 0), ("RIGHT", 0), ("TOP", 1.2), ("BOTTOM", 1.2)):
        style.append((f"{side}PADDING", (0, 0), (-1, -1), points))
    if ruled:
        style.append(("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE))
    return platypus.Table(rows, colWidths=widths, style=style, hAlign="LEFT", splitInRow=1)


def section(part: Section, size: float = SMALL) -> Block:
    lines = (
        (f"<b>{escape(one.subject)}:</b> " if one.subject else "") + escape(one.text) for one in part.lines
    )
    return [heading(part.heading, size + 1), *(text(line, size, spaceAfter=1) for line in lines)]


def findings(group: Group, width: float, size: float) -> Block:
    """A group's labels with their values at the right, and its notes."""
    values = [value_text(finding) for finding in group.findings]
    widest = (
        max((_BOLD.stringWidth(value[:_LONGEST_BESIDE_LABEL], size) for value in values), default=0) + size
    )
    rows = [
        [text(escape(finding.label), size), text(f"<b>{escape(value)}</b>", size, alignment=2)]
        for finding, value in zip(group.findings, values, strict=True)
    ]
    block: Block = [table(rows, (width - widest, widest), ruled=True)] if rows else []
    notes = (text(escape(note), SMALL - 0.5, FAINT, spaceBefore=1) for note in group.notes)
    return [heading(group.title, size), *block, *notes]


def picture(png: bytes, width: float) -> platypus.Flowable:
    image, jpeg = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image.save(jpeg, "JPEG", quality=88, subsampling=0)
    jpeg.seek(0)
    scale = width / max(image.size)
    return platypus.Image(jpeg, image.width * scale, image.height * scale, hAlign="LEFT")


def psa_curve(
    psa: Sequence[Event], scan: datetime.date | None, width: float, height: float
) -> platypus.Flowable:
    """The PSA values over time, from zero, with the day of the scan marked."""
    days = [*(event.date for event in psa), *filter(None, [scan])]
    first, span = min(days), (max(days) - min(days)).days
    highest, floor = max(event.psa_ng_ml or 0 for event in psa), 12
    drawing, accent, faint = shapes.Drawing(width, height), HexColor(ACCENT), HexColor(FAINT)

    def x_of(day: datetime.date) -> float:
        return 24 + (width - 48) * ((day - first).days / span if span else 0.5)

    def write(x: float, y: float, words: str, colour: object = faint) -> None:
        drawing.add(
            shapes.String(
                x, y, words, fontName="Report", fontSize=SMALL, textAnchor="middle", fillColor=colour
            )
        )

    drawing.add(shapes.Line(0, floor, width, floor, strokeColor=faint, strokeWidth=0.5))
    for day in {first, max(days)}:
        write(x_of(day), 2, str(day))
    if scan:
        x = x_of(scan)
        drawing.add(shapes.Line(x, floor, x, height - 9, strokeColor=HexColor(RULE), strokeDashArray=[2, 2]))
        write(x, height - 7, "This scan")
    points = [(x_of(one.date), floor + (height - floor - 24) * (one.psa_ng_ml or 0) / highest) for one in psa]
    if len(points) > 1:
        drawing.add(shapes.PolyLine([part for point in points for part in point], strokeColor=accent))
    for (x, y), event in zip(points, psa, strict=True):
        drawing.add(shapes.Circle(x, y, 1.8, fillColor=accent, strokeColor=None))
        value = event.text.split()[0]
        stands_out = event in (psa[0], psa[-1]) or event.psa_ng_ml == highest or value[0] in "<>"
        if stands_out or len(psa) <= _MAX_LABELLED_PSA:
            write(x, y + 4, value, HexColor(INK))
    return drawing
