import csv
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mfif
from mfif.comparison import Comparison, Comparisons, Problem, read_csv
from mfif.comparison.text import for_latex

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


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("text", r"(\S+\d)\+"),
        ("markdown", r" _(.+?)_"),
        ("latex", r"\\underline{(.+?)}"),
        ("html", "<u>(.+?)</u>"),
    ],
)
def test_the_second_best_is_marked(format, mark):
    marked = re.findall(mark, TABLE.render(format))[:5]
    assert marked == ["50.0000", "-0.3000", "2.00", "0.2000", "0.5000"]


def test_metric_names_are_typeset():
    metrics = "q_mi", "q_g_yliu", "n_abf", "ssim_sum", "mef_ssim", "fmi_dct"
    table = Comparison(("s",), ("x",), metrics, np.ones((1, 1, 6)), np.ones((1, 1)))
    assert (
        r"$Q_{\mathrm{MI}}$ $\uparrow$ & $Q_{\mathrm{G}}$ (yliu) $\uparrow$ & "
        r"$N^{\mathrm{AB/F}}$ $\downarrow$ & "
        r"SSIM$_{\mathrm{sum}}$ $\uparrow$ & MEF-SSIM $\uparrow$ & FMI (dct) $\uparrow$"
    ) in table.to_latex()
    assert "Q<sub>G</sub> (yliu)" in table.to_html()


@pytest.fixture
def tested(rng):
    """Scenes that differ far more than the methods: one a hair behind the best, and one level with it."""
    noise = rng.normal(0, 0.001, (15, 3))
    noise[:, 2] = noise[::-1, 0]
    values = rng.random((15, 1)) + noise + [0, -0.005, -1e-5]
    scenes, methods = tuple(f"{n:02}" for n in range(15)), ("best", "=behind", "level")
    return Comparison(scenes, methods, ("q_y", "q_cv"), np.dstack([values, 2 - values]), rng.random((15, 3)))


def test_statistics_are_paired_and_corrected(tested):
    values = tested.values[..., 0]
    expected = stats.false_discovery_control(
        [stats.wilcoxon(values[:, 0], values[:, n]).pvalue for n in (1, 2)]
    )
    for metric in tested.metrics:  # The second is better when lower.
        assert np.isnan(tested.p_values["best"][metric])
        assert tested.p_values["=behind"][metric] == pytest.approx(expected[0])
        assert tested.p_values["level"][metric] > 0.5
        assert tested.deviations["level"][metric] == pytest.approx(values[:, 2].std(ddof=1))
    rows = tested.to_markdown().splitlines()[2:5]
    assert [row.count("†") for row in rows] == [0, 0, 2]
    assert f"** ± {values[:, 0].std(ddof=1):.4f}" in rows[0]
    assert "±" not in tested.to_markdown(deviations=False)
    assert "ahead of all others: none" in str(tested)
    pair = Comparison(
        tested.scenes, tested.methods[:2], ("q_y",), tested.values[:, :2, :1], tested.seconds[:, :2]
    )
    assert "ahead of all others: best in q_y" in str(pair)


def test_a_lead_from_one_scene_is_not_significant():
    values = np.array([[100.0, 0]] + [[0, 1 + n / 100] for n in range(19)])[..., None]
    table = Comparison(tuple(map(str, range(20))), ("lucky", "steady"), ("sd",), values, values[..., 0])
    assert (table.ranks["lucky"]["sd"], table.p_values["steady"]["sd"]) == (1, 1)


def test_equal_infinite_and_missing_scores_can_be_tested():
    values = np.tile([np.inf, np.inf, 30, np.nan], (7, 1))[..., None]
    table = Comparison(tuple("abcdefg"), tuple("wxyz"), ("psnr",), values, np.ones((7, 4)))
    np.testing.assert_allclose(table.p_table[:, 0], [np.nan, 1, 2 * 2 / 2**7, np.nan])
    assert "nan" not in table.to_latex()


def test_data_sets_share_a_table_and_come_back_from_csv(tested, tmp_path):
    tested.problems.append(Problem("03", None, "-broken"))
    tested.settings["best"] = {"radius": 3}
    both = Comparisons({"A&B": tested, "C": TABLE})
    latex = both.to_latex()
    assert (latex.count("{tabular}{ll"), latex.count(r"\midrule"), latex.count(r"A\&B &")) == (1, 2, 1)
    for table in tested, Comparisons({"C": TABLE, "D": TABLE}):
        table.save(tmp_path / "t.csv")
        assert read_csv(tmp_path / "t.csv").to_csv() == table.to_csv()
    both.save(tmp_path / "t.csv")
    stored = read_csv(tmp_path / "t.csv")
    assert [stored[name].means for name in both] == [tested.means, TABLE.means]


# What 0.1.0 wrote for a scene whose second method failed.
FORMAT_1 = """\
"kind","scene","method","q_mi","seconds","best","note","colour","mfif","format"
"scene","01","ynet",1.25,0.004,"q_mi","","grey","0.1.0",1
"scene","01","'-x","","","","","grey","0.1.0",1
"mean","","ynet",1.25,0.004,"q_mi","","grey","0.1.0",1
"problem","01","'-x","","","","KeyError: 1","grey","0.1.0",1
"unmatched","","","","","","02_a.png","grey","0.1.0",1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_format_1_opens(tmp_path, encoding):
    (tmp_path / "t.csv").write_text(FORMAT_1, encoding, newline="\r\n")
    table = read_csv(tmp_path / "t.csv")
    np.testing.assert_array_equal(table.values, [[[1.25], [np.nan]]])
    assert (table.problems, table.unmatched[0].name) == ([("01", "-x", "KeyError: 1")], "02_a.png")
    assert "mfif 0.1.0" in str(table)


def test_the_table_that_0_1_0_stored_opens_whole(data):
    path = data.parent / "released/0.1.0/scores.csv"
    if not path.exists():
        pytest.skip("the files that 0.1.0 stored are not beside the data")
    old, new = (
        [row | {"format": None} for row in csv.DictReader(text.splitlines())]
        for text in (path.read_text("utf-8"), read_csv(path).to_csv())
    )
    assert len(old) == 6
    assert new[:6] == old


@pytest.mark.parametrize(
    "text",
    ["", "a,b\n1,2\n", FORMAT_1.replace('0",1', '0",3'), FORMAT_1.replace("1.25", "high"), FORMAT_1[:100]],
)
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match=r"cannot read .*t.csv as a table"):
        read_csv(tmp_path / "t.csv")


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
