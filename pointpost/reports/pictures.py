"""Figures as SVG: sharp on a projector and in print, and quicker to make than pixels."""

import base64
import html
import io
import re
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CROWD = 400  # past this many points or cells, a layer is smaller as pixels than as shapes
DPI = 150  # of such layers
PNG_DPI = 100  # a wide figure then fills a notebook's column
WIDEST = 1.5  # CSS pixels a point
PHONE = (
    "screen and (max-width: 700px)"  # as in page.css; below it a wide figure's text is too small
)

SAVING = {"svg.hashsalt": "pointpost", "svg.image_inline": True, "savefig.bbox": "standard"}
NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
FONT = "font-family=\"'DejaVu Sans', Verdana, sans-serif\""
NO_GLYPH = "Glyph .* missing|Matplotlib currently does not"
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
MATHTEXT = re.compile(r"(?<!\\)\$(?!\\mathdefault)[^$]*[^\\]\$")


def svg(figure: Figure) -> bytes:
    """The figure as a whole SVG file. The same figure gives the same bytes.

    Text is left to the browser, which knows every alphabet. Formulas need matplotlib's own fonts,
    so a figure that has one is drawn in outlines.
    """
    from matplotlib import rc_context
    from matplotlib.text import Text

    outlines = any(MATHTEXT.search(text.get_text()) for text in figure.findobj(Text))
    crowded = [
        layer
        for axes in figure.axes
        for layer in axes.collections
        if not layer.get_rasterized() and max(_length(layer.get_offsets()), _cells(layer)) > CROWD
    ]
    settings = SAVING | {"svg.fonttype": "path" if outlines else "none"}
    buffer = io.StringIO()
    with rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        if not outlines:
            warnings.filterwarnings("ignore", NO_GLYPH)
        for layer in crowded:
            layer.set_rasterized(True)
        try:
            figure.savefig(buffer, format="svg", dpi=DPI, facecolor="auto", metadata=NO_METADATA)
        finally:
            for layer in crowded:
                layer.set_rasterized(False)
    return _compact(buffer.getvalue()).encode(errors="replace")


def narrow_svg(figure: Figure) -> bytes | None:
    """The same with its panels in one column, after `svg`. None if it is narrow already."""
    from pointpost.reports.stacking import needs_stacking, stacked

    if not needs_stacking(figure):
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", NO_GLYPH)  # `svg` has told of those that matter
        with stacked(figure):
            return svg(figure)


def png(figure: Figure) -> bytes:
    """The figure as pixels, for a notebook."""
    from matplotlib import rc_context

    buffer = io.BytesIO()
    with rc_context({"savefig.bbox": "standard"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", NO_GLYPH)  # the page has them, in the browser's fonts
        figure.savefig(buffer, format="png", dpi=PNG_DPI, facecolor="auto")
    return buffer.getvalue()


def image(
    picture: bytes, description: str, attributes: str = "", narrow: bytes | None = None
) -> str:
    """An `<img>` that holds an SVG from `svg`. A phone shows `narrow` in its place."""
    found = re.search(rb'width="([\d.]+)pt"', picture)
    size = f"--widest:{(float(found[1]) if found else 600) * WIDEST:.0f}px"
    tag = f'<img alt="{html.escape(description)}" style="{size}" {attributes} src="{url(picture)}">'
    if narrow is None:
        return tag
    return f'<picture><source media="{PHONE}" srcset="{url(narrow)}">{tag}</picture>'


def url(picture: bytes, kind: str = "svg+xml") -> str:
    """An address that holds the picture itself."""
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _length(array: object) -> int:
    return int(getattr(array, "size", 0)) // 2


def _cells(layer: object) -> int:
    coordinates = getattr(layer, "get_coordinates", None)  # only a mesh has them
    return _length(coordinates()) if coordinates else 0


def _compact(text: str) -> str:
    """Drop the prologue, repeated font names, and digits finer than a hundredth of a point."""

    def rounded(shape: re.Match[str]) -> str:
        return " ".join(re.sub(r"(\.\d\d)\d+", r"\1", shape[0]).split())

    text = NOT_XML.sub(" ", text[text.index("<svg") :]).replace("<svg", f"<svg {FONT}", 1)
    text = re.sub(r'<path d="[^"]*"|<use [^>]* y="[^"]*"', rounded, text)
    text = re.sub(r"(<text [^>]*?)font-family: 'DejaVu Sans'[^;\"]*;?", r"\1", text)
    return re.sub(r">\n\s*<", "><", text)
