import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mfif
from mfif.comparison import Comparison, Problem
from mfif.comparison._text import for_latex

VALUES = [[0.1, 50, -0.3, 0.7], [0.3, 20, 0.4, 0.70001], [0.2, 90, -0.1, 0.5]]
TABLE = Comparison(
    ("s",), tuple("xyz"), ("n_abf", "q_cv", "q_sf", "q_g_yliu"), np.array([VALUES]), np.ones((1, 3))
)


def named(name):
    return Comparison(
        (name,), (name,), ("sd",), np.ones((1, 1, 1)), np.ones((1, 1)), "grey", [Problem(*[name] * 3)]
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text.append(text)


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("text", r"(\S+)\*"),
        ("markdown", r"\*\*(.+?)\*\*"),
        ("latex", r"\\textbf{(.+?)}"),
        ("html", "<b>(.+?)</b>"),
    ],
)
def test_the_best_is_marked_in_its_direction(format, mark):
    marked = re.findall(mark, TABLE.render(format))[:6]
    assert marked == ["0.1000", "0.7000", "1.75", "20.0000", "0.7000", "-0.1000"]


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html", "csv"])
def test_a_table_states_colour_rule_variant_and_version(format):
    text = TABLE.render(format)
    assert all(fact in text for fact in ("grey", "q_g_yliu", mfif.__version__, "format"))


def test_csv_holds_values_means_and_ranks():
    rows = {(row["kind"], row["method"]): row for row in csv.DictReader(io.StringIO(TABLE.to_csv()))}
    assert [float(rows["scene", "y"][name]) for name in TABLE.metrics] == VALUES[1]
    assert [rows["mean", method]["best"] for method in "xyz"] == ["n_abf", "q_cv q_g_yliu", "q_sf"]
    assert [float(rows["rank", method]["q_sf"]) for method in "xyz"] == [2, 3, 1]


def test_ties_share_the_better_rank():
    assert TABLE.rank(np.array([VALUES[1], VALUES[0], VALUES[0]]))[:, 0].tolist() == [3, 1, 1]


def test_pandas():
    pytest.importorskip("pandas")
    frame = TABLE.to_pandas()
    assert frame.loc["s", "z"].to_dict() == dict(zip(TABLE.metrics, VALUES[2], strict=True), seconds=1)
    assert frame.attrs["colour"] == "grey"


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2", "@SUM(A1)", " =1"])
def test_names_are_no_formulas(name):
    rows = list(csv.DictReader(io.StringIO(named(name).to_csv())))
    assert rows[0]["scene"] == rows[0]["method"] == rows[-1]["note"] == f"'{name}"


def test_names_stay_text_in_latex_and_markdown():
    assert for_latex(r"[a_b]&100%\input{x}") == r"{[}a\_b{]}\&100\%\textbackslash{}input\{x\}"
    assert r"| \<b\>\|\[a\](b) \_c\_ d_e |" in named("<b>|[a](b) _c_ d_e").to_markdown()


@given(st.text(st.sampled_from("a<>&\"'\\|,;%{}\n\r\x1b\udce9é日"), min_size=1))
def test_no_name_changes_a_table_s_structure(name):
    odd, plain = named(name), named("a")
    for format in "text", "markdown", "latex", "csv":
        lines = odd.render(format, per_scene=True).encode().splitlines()
        assert len(lines) == len(plain.render(format, per_scene=True).splitlines())
        assert b"\x1b" not in b"".join(lines)
    assert {len(row) for row in csv.reader(io.StringIO(odd.to_csv()))} == {10}
    assert Page(odd.to_html()).tags == Page(plain.to_html()).tags


def test_report_is_self_contained_and_names_stay_text(scene):
    name = '"><script>alert(1)</script>{x}'
    page = Page(mfif.compare({name: scene(3)[:2]}, methods={name: np.maximum, "mean": "average"}).to_html())
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    assert all(a["href"].startswith("#") for _, a in page.tags if "href" in a)
    images = [attributes for tag, attributes in page.tags if tag == "img"]
    assert all(image["src"].startswith("data:image/") for image in images)
    # Sources, fused images, maps, differences and a crop of each.
    sources, methods = ["source 0", "source 1"], [name, "mean"]
    expected = [*sources, *methods, f"{name} (estimated)", "mean", *methods, *methods, *sources]
    assert [image["alt"] for image in images] == expected
    assert f"Scene {name}" in page.text


def test_a_run_in_which_everything_fails_still_has_tables():
    table = mfif.compare([[np.zeros((9, 9)), np.zeros((9, 8))]], methods=[np.maximum])
    assert "source 1 has shape (9, 8), but source 0 has (9, 9)" in table.to_csv()
    assert all("n/a" in table.render(format, True) for format in ("text", "markdown", "latex", "html"))
