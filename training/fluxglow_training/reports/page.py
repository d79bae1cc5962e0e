"""One HTML file with its pictures inside. All text is escaped."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from fluxglow.files import write_atomic

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f24; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 1px solid #ccd; margin-top: 2.5rem }
table { border-collapse: collapse; margin: 1rem 0; font-size: 14px; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #dde; text-align: left }
td.number { text-align: right; font-variant-numeric: tabular-nums }
figure { margin: 1rem 0 } img { max-width: 100% } figcaption { font-size: 14px; color: #556 }
.notice { background: #fff4d6; border-left: 4px solid #d89b00; padding: .6rem 1rem }
.gallery { display: flex; flex-wrap: wrap; gap: 1rem }
.gallery figure { width: 15rem; overflow-wrap: anywhere }
"""


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'<td class="number">{"" if value != value else format(value, ".4g")}</td>'
    if isinstance(value, int):
        return f'<td class="number">{value}</td>'
    return f"<td>{escape('' if value is None else str(value))}</td>"


def _picture(png: bytes, caption: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'


class Page:
    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._body = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str, level: int = 2) -> None:
        self._body.append(f"<h{level}>{escape(text)}</h{level}>")

    def text(self, text: str) -> None:
        self._body.append(f"<p>{escape(text)}</p>")

    def notice(self, text: str) -> None:
        self._body.append(f'<p class="notice">{escape(text)}</p>')

    def points(self, lines: Iterable[str]) -> None:
        self._body.append(f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        head = "".join(f"<th>{escape(name)}</th>" for name in header)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
        self._body.append(f"<table><tr>{head}</tr>{body}</table>")

    def plot(self, figure: Figure, caption: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100, metadata={"Software": None})
        self._body.append(_picture(png.getvalue(), caption))

    def gallery(self, pictures: Iterable[tuple[bytes, str]]) -> None:
        """PNGs with their captions, side by side."""
        self._body.append(f'<div class="gallery">{"".join(_picture(*each) for each in pictures)}</div>')

    def write(self, path: Path) -> None:
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{STYLE}</style>"
        )
        write_atomic(path, "\n".join([head, *self._body, "</html>"]).encode(errors="replace"))
