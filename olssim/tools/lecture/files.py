"""Writing a lecture figure to a file."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from olssim.core.errors import InputError, Place, listing
from olssim.report.figures.style import FORMATS, house_style, saved, theme_named
from olssim.results.writing import destination, replacing
from olssim.tools.lecture.catalogue import Lecture
from olssim.tools.lecture.lesson import Lesson

GIF_DPI = 140
FRAME_MILLISECONDS = 500
LAST_FRAME_MILLISECONDS = 4000


def format_of(lecture: Lecture, out: Path) -> str:
    ending, place = out.suffix.lower().removeprefix("."), Place(str(out))
    valid = [*FORMATS, "gif"] if lecture.frames else FORMATS
    if ending not in valid:
        why = f"the figure {lecture.name} does not animate" if ending == "gif" else "has no known ending"
        raise InputError(f"{why}; expected a file ending in {listing((f'.{e}' for e in valid), 'or')}", place)
    return ending


def save_gif(frames: Iterable[Figure], content: BytesIO) -> Figure:
    images = []
    for frame in frames:
        still = BytesIO(saved(frame, "png", dpi=GIF_DPI, pil_kwargs={"compress_level": 0}))
        images.append(Image.open(still).convert("RGB").quantize())
    times = [FRAME_MILLISECONDS] * (len(images) - 1) + [LAST_FRAME_MILLISECONDS]
    images[0].save(content, "GIF", save_all=True, append_images=images[1:], duration=times, loop=0)
    return frame


def write(lecture: Lecture, lesson: Lesson, theme: str, out: Path) -> Figure:
    """The file appears, or replaces an earlier one, only when it is complete. A GIF gives its last frame."""
    file_format, target, content = format_of(lecture, out), destination(out), BytesIO()
    if lecture.frames and file_format == "gif":
        with house_style():
            figure = save_gif(lecture.frames(lesson, theme_named(theme)), content)
    else:
        figure = lecture.figure(lesson, theme)
        figure.savefig(content, format=file_format)
    try:
        with replacing(target) as path:
            path.write_bytes(content.getvalue())
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", Place(str(out))) from None
    return figure
