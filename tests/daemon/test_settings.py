from pathlib import Path

import pytest

from fluxglow.domain.errors import SettingsError
from fluxglow.domain.strict import Strict
from fluxglow.runtime.settings import parse_settings, read_settings


class Sample(Strict):
    name: str = ""
    sizes: list[float] = []


def parse(text):
    return parse_settings(text.encode(), Sample, Path("sample.toml"))


REFUSED = [
    ("a" + ".a" * 30_000 + " = 1", "dotted key over the limit"),
    ("[a" + ' . "b,]"' * 30_000 + "]", "dotted key over the limit"),
    ('name = """x""""\n' + "x = { a" + ".'#'" * 30_000 + " = 1 }", "dotted key over the limit"),
    ("a = " + "[" * 30_000, "nested too deeply"),
    ("a = " + "{a=" * 30_000, "nested too deeply"),
    ("a = " + '"\\' * 300_000, "not valid TOML"),
    ("a = " + "9" * 300_000, "not valid TOML"),
    ("sizes = 0,5", "line 1.*decimal point"),
    ("\nsizes = 0.5 mm", "line 2.*without its unit"),
    ("name = \u201cblade\u201d", "straight quotation marks"),
    ("sizes =\xa0[]", "non-breaking"),
    ("name = blade", 'in "quotation marks"'),
    ("name = True", "in lower case"),
    ('name = "C:\\scans"', "single quotes"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_faulty_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(SettingsError, match=cause):
        parse(text)


def test_dots_in_text_comments_and_numbers_are_no_keys():
    dots = "." * 50
    sample = parse(f'# {dots}\nname = "\\"{dots}"\nsizes = [{", ".join(["0.5"] * 50)}]')
    assert (sample.name, len(sample.sizes)) == (f'"{dots}', 50)


@pytest.mark.parametrize(
    ("text", "key"),
    [("size = true", "size"), ("sizes = [2, false]", "sizes"), ("[[zone]]\nsize = true", "zone.size")],
)
def test_true_or_false_is_no_number(tmp_path, text, key):
    class Sizes(Strict):
        size: float = 2
        sizes: tuple[int, ...] = ()
        on: bool = False
        zone: tuple["Sizes", ...] = ()

    (path := tmp_path / "sizes.toml").write_text(f"on = true\n{text}\n")
    with pytest.raises(SettingsError, match=f"{key}: must be a number, and not true or false"):
        read_settings(path, Sizes)
