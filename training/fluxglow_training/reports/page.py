"""One HTML file with its pictures inside. All text is escaped."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

from fluxglow.runtime.files import write_atomic

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f24; max-width: 68rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; print-color-adjust: exact }
h1 { font-size: 1.7em; line-height: 1.25 }
h2 { border-bottom: 1px solid #ccd; margin-top: 2em }
h1, h2, h3, p:has(+ .gallery) { break-after: avoid }
.stamp { color: #556; margin-top: -.5em }
.scroll { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-size: .875em }
th, td { padding: .25em .7em; border-bottom: 1px solid #dde; text-align: left; vertical-align: top }
tr, figure, .notice, .verdict { break-inside: avoid }
td.number { text-align: right; font-variant-numeric: tabular-nums }
table:not(.wide) td:first-child:not(.number) { min-width: 9em }
td.long { overflow-wrap: anywhere; min-width: 12em }
figure { margin: 1em 0 } img { max-width: 100% } figcaption { font-size: .875em; color: #556 }
.notice, .verdict { background: #fff4d6; border-left: 4px solid #d89b00; padding: .6em 1em }
.verdict { font-size: 1.15em; font-weight: bold; background: #fbe3e0; border-color: #c0392b }
.verdict.good { background: #e1f3e4; border-color: #23803a }
.gallery figure { display: inline-block; vertical-align: top; width: 15em; margin: 0 1em 1em 0;
                  overflow-wrap: anywhere }
.signatures { break-before: avoid; break-after: page }
.signature { display: inline-block; width: 40%; margin: 4em 5% 0 0; border-top: 1px solid }
@page { margin: 16mm; @bottom-right { content: counter(page) " / " counter(pages); font: 8pt sans-serif } }
@media print {
  body { font-size: 10pt; max-width: none; margin: 0; padding: 0 }
  img { max-height: 200mm; object-fit: contain } body > figure img { zoom: .7 }
  .scroll { overflow: visible }
  .wide { font-size: 7pt } .wide th, .wide td { padding: .2em .3em; overflow-wrap: anywhere; min-width: 0 }
  .gallery figure { width: 22.5%; margin-right: 2% }
}
"""
_LONG_WORD = 24  # characters; a longer one, such as a hash or a path, may be broken anywhere
_FOOTER_LETTERS = 100
_WIDE_TABLE = 7  # columns; more than this are printed small, to fit the paper


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f'<td class="number">{"" if value != value else format(value, ".4g")}</td>'
    if isinstance(value, int):
        return f'<td class="number">{value}</td>'
    text = "" if value is None else str(value)
    long = any(len(word) > _LONG_WORD for word in text.split())
    return f'<td class="long">{escape(text)}</td>' if long else f"<td>{escape(text)}</td>"


def _picture(png: bytes, caption: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    text = escape(caption)
    return f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'


def _footer(title: str) -> str:
    """The title on every printed page, so that a loose one can be traced."""
    text = "".join(f"\\{ord(letter):06x}" for letter in title[:_FOOTER_LETTERS])
    return f'@page {{ @bottom-left {{ content: "{text}"; font: 8pt sans-serif }} }}'


class ReportPage:
    """A report that prints whole on A4 and Letter. It bears the date and the software's version."""

    def __init__(self, title: str, written: datetime | None = None) -> None:
        self._title, self._footer = escape(title), _footer(title)
        when = (written or datetime.now(UTC)).astimezone(UTC)
        stamp = f"Written on {when:%Y-%m-%d at %H:%M} UTC by fluxglow {version('fluxglow')}"
        self._body = [f"<h1>{self._title}</h1>", f'<p class="stamp">{stamp}</p>']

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
        kind = ' class="wide"' if len(header) > _WIDE_TABLE else ""
        head = f"<thead><tr>{head}</tr></thead>" if any(header) else ""
        self._body.append(f'<div class="scroll"><table{kind}>{head}{body}</table></div>')

    def facts(self, facts: Mapping[str, str]) -> None:
        self.table(["", ""], facts.items())

    def verdict(self, text: str, good: bool) -> None:
        self._body.append(f'<p class="verdict{" good" if good else ""}">{escape(text)}</p>')

    def signatures(self, *labels: str) -> None:
        """Lines to sign on, which end the printed page."""
        lines = "".join(f'<span class="signature">{escape(label)}</span>' for label in labels)
        self._body.append(f'<div class="signatures">{lines}</div>')

    def plot(self, figure: Figure, caption: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100, metadata={"Software": None})
        self._body.append(_picture(png.getvalue(), caption))

    def gallery(self, pictures: Iterable[tuple[bytes, str]]) -> None:
        """PNGs with their captions, side by side."""
        self._body.append(f'<div class="gallery">{"".join(_picture(*each) for each in pictures)}</div>')

    def html(self) -> bytes:
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{STYLE}{self._footer}</style>"
        )
        return "\n".join([head, *self._body, "</html>"]).encode(errors="replace")

    def write(self, path: Path) -> None:
        write_atomic(path, self.html())
