"""The page, driven in headless Chromium."""

import itertools
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from onnx import parser

from reference import Case, from_model
from reference.cells import cells, types
from reference.registry import DEFAULT_OPERATORS
from reference.traits import Weight
from reports import run_directory
from reports.record.onnx_folder import EXPORTS
from reports.record.run import Selected, in_order
from reports.record.symptom import HANGS
from reports.render import page as rendering
from reports.render import titles, wording
from reports.render.commands import replay_command
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import NASTY, finding, record, target
from tests.reports.test_exports import HOSTILE

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

WRAP, CUBIC, XOR = "pad-wrap-after-crop", "gridsample-cubic-border-outside", "xor-int64-wide-values"
LARGE, SHAPE = "large", "misshapen"
PHONE = {"width": 360, "height": 700}


def applying(made, **where):
    return replace(made, causes=(replace(made.causes[0], where=where),))


def made_to_order():
    wrap, cubic, xor = (finding(case_of(BY_ID[n]), target(), n) for n in (WRAP, CUBIC, XOR))
    all_but_one = tuple(each for each in types("Pad") if each != "float16")
    noise = np.random.default_rng(0).integers(0, 2**31, (2, 100, 300), np.int32)
    edge = Case("Pad", 18, (np.arange(2, dtype=np.int8), np.array([1, 0])), {"mode": "edge"})
    misshapen = finding(edge, target(), SHAPE, level="extreme")
    return [
        applying(wrap, mode=("wrap",), type=all_but_one, opset=tuple(range(19, 26))),
        applying(
            replace(cubic, cells=dict.fromkeys(cubic.cells, 5)),
            padding_mode=("border", "zeros"),
            rank=(4, 6, 7, 8),
        ),
        replace(xor, level="crash", message="The optimiser gave up"),
        finding(Case("BitwiseXor", 18, tuple(noise)), target(), LARGE, level="extreme"),
        applying(
            replace(misshapen, actual=(np.zeros((1, 3), np.int8),)), type=("int8",), opset=(18,)
        ),
        applying(replace(HOSTILE, is_known=True), type=("string",), opset=(19,)),
    ]


def with_all_cells_but_int16(made):
    """They have run, but had no defined case. So a search finds them, and no square passes."""
    every = (cell for op in DEFAULT_OPERATORS for cell in cells(op) if cell.type != "int16")
    made.runs[0].tally.supported.update(map(str, every))
    return made


FINDINGS = {each.id: each for each in in_order(made_to_order())}


@pytest.fixture(scope="module")
def context():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None) or pytest.skip("no Chromium")
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rendering, "_ATTACHED_CHARACTERS", 0)
        run_directory.write(folder, with_all_cells_but_int16(record(*FINDINGS.values())))
    return folder


@pytest.fixture(scope="module")
def address(folder, tmp_path_factory):
    """The page is opened away from its folder."""
    alone = tmp_path_factory.mktemp("alone") / "index.html"
    shutil.copy(folder / "index.html", alone)
    return alone.as_uri()


@pytest.fixture
def page(context, address):
    opened, trouble = context.new_page(), []
    opened.on("console", lambda message: trouble.append(message.text))
    opened.on("pageerror", lambda error: trouble.append(error))
    opened.on("dialog", lambda dialog: trouble.append(dialog))
    opened.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
    opened.goto(address)
    yield opened
    opened.close()
    assert not trouble


def ids(page, selector=".finding:not([hidden])"):
    return page.locator(selector).evaluate_all("all => all.map(each => each.id)")


def copied(part, name):
    button = part.get_by_role("button", name=f"Copy {name}")
    button.click()
    expect(button).to_have_text("Copied")
    return part.page.evaluate("navigator.clipboard.readText()")


def test_the_first_screen_of_a_phone_leads_to_the_worst_finding(page):
    page.set_viewport_size(PHONE)
    expect(page.locator("h1")).to_contain_text("5 new findings")
    worst = page.locator("#worst").get_by_role("link", name=titles.title(FINDINGS[CUBIC].causes))
    expect(worst).to_be_in_viewport(ratio=1)
    worst.click()
    expect(page.locator(f"#{CUBIC} dl").first).to_be_in_viewport()


def test_severity_is_named_and_filters(page):
    badges = page.locator(".finding .severity")
    expect(badges).to_contain_text(["wrong", "wrong", "crash", "extreme", "extreme", "wrong"])
    expect(page.get_by_text(wording.ORDER)).to_be_visible()
    page.get_by_label("Severity").select_option("extreme")
    assert ids(page) == [LARGE, SHAPE]
    page.get_by_label("Operator").select_option("Pad")
    assert ids(page) == [SHAPE]
    page.get_by_role("link", name="2 wrong").click()
    assert ids(page) == [CUBIC, WRAP]
    page.get_by_role("link", name="1 known", exact=True).click()
    expect(page.locator("#shown")).to_have_text("1 of 6 shown")
    page.get_by_role("link", name="Show all").click()
    assert ids(page) == list(FINDINGS)


def test_search_goes_by_what_a_finding_applies_to(page):
    for text, found in {
        "21": [CUBIC, WRAP, XOR, LARGE],
        "made-up opset 19": [HOSTILE.id],
        "opset 18": [CUBIC, XOR, LARGE, SHAPE],
        "float16": [CUBIC],
        "bfloat16": [CUBIC, WRAP],
        "uint8": [CUBIC, WRAP, XOR, LARGE],
        "Mode=reflect 18 misshapen": [SHAPE],
        "after-crop edge": [],
        "after-crop wrap": [WRAP],
        "wrong shape: got": [SHAPE],
        "gridsample int16": [],
        f"#{XOR}": [XOR],
        "padding_mode=zeros": [CUBIC],
        "padding_mode=reflection": [],
        "rank 7": [CUBIC],
        "optimizer": [XOR],
    }.items():
        page.get_by_label("Search").fill(text)
        assert ids(page) == found, text


def test_back_reload_and_a_pasted_link_keep_the_view(page, address):
    def view():
        filters = (page.get_by_label(name).input_value() for name in ("Operator", "Search"))
        return *filters, ids(page), ids(page, ".finding[open]")

    views = [view()]
    for step in (
        lambda: page.get_by_label("Operator").select_option("Pad"),
        lambda: page.get_by_label("Search").press_sequentially("int8 #&?"),
        lambda: page.get_by_role("link", name="5 new", exact=True).click(),
        lambda: page.get_by_label("Search").press_sequentially("int8"),
        lambda: page.locator(f"#{WRAP} > summary").click(),
        lambda: page.locator(f"#{SHAPE} > summary").press("Enter"),
    ):
        step()
        views.append(view())
    assert views[-1] == ("", "int8", [CUBIC, WRAP, XOR, LARGE, SHAPE], [WRAP, SHAPE])
    link = page.url
    page.reload()
    assert view() == views[-1]
    for earlier in reversed(views[:-1]):
        page.go_back()
        assert view() == earlier
    assert page.url == address
    page.goto("about:blank")
    page.goto(link)
    assert view() == views[-1]
    expect(page.locator(f"#{SHAPE} > summary")).to_be_in_viewport()


def test_only_the_actual_value_is_painted_as_wrong(page, folder):
    shown = page.locator(f"#{WRAP}")
    shown.locator("summary").first.press("Enter")
    expect(shown.locator("td.cropped")).to_have_text(["1.0", "2.0"])
    expect(shown.locator("figure:has(td.wrong) figcaption")).to_contain_text(["actual"])
    expect(shown.locator("figure:has(td.right) figcaption")).to_contain_text(["expected"])
    expect(shown.locator("td.wrong")).to_have_count(1)
    expect(page.locator(f"#{XOR} tr:has(mark.wrong) th")).to_have_text(["actual"])
    command = replay_command(FINDINGS[WRAP], str(folder / "findings" / WRAP))
    assert copied(shown, "the replay command") == command


def test_a_wrong_shape_says_so(page, address):
    page.goto(f"{address}#{SHAPE}")
    expect(page.locator(f"#{SHAPE} .what-is-wrong")).to_be_in_viewport()
    expect(page.locator(f"#{SHAPE} .what-is-wrong")).to_contain_text("expected [3], got [1, 3]")


def test_exports_copy_whole_from_the_page_alone(page, address, folder):
    for name in (WRAP, HOSTILE.id):
        page.goto(f"{address}#{name}")
        for file in EXPORTS:
            part = page.locator(f'#{name} [data-name="{file}"]')
            part.locator("summary").click()
            assert copied(part, file) == (folder / "findings" / name / file).read_text()
    with page.expect_download() as saving:
        part.get_by_role("button", name="Save").click()
    assert saving.value.suggested_filename == file
    assert saving.value.path().read_bytes() == (folder / HOSTILE.path / file).read_bytes()
    last_line = (folder / "findings" / WRAP / "repro.py").read_text().splitlines()[-1]
    assert (folder / "index.html").read_text().count(last_line) == len(FINDINGS) - 1


def test_an_export_that_is_too_large_says_so_and_offers_no_part(page):
    part = page.locator(f'#{LARGE} [data-name="repro.py"]')
    expect(part).to_contain_text("too large for this page")
    expect(part.locator("button, pre")).to_have_count(0)


def test_a_merged_report_counts_for_each_target(page):
    ours, other = page.locator("header .target").all()
    expect(ours).to_contain_text(re.compile(r"Reached\s*6 of [\d,]+ cells"))
    other.get_by_role("link", name="1 known finding").click()
    assert ids(page) == [HOSTILE.id]
    ours.get_by_role("link", name="5 new findings").click()
    assert ids(page) == list(FINDINGS)[:5]
    expect(page.get_by_role("link", name="Pad: fail, known").locator("b")).to_have_text(["2", "1"])


def test_a_square_does_not_overstate_and_its_dialog_closes_on_a_click_outside(page):
    ours, other = page.get_by_role("button", name="Pad int8 opset 18").all()
    expect(other).to_have_accessible_name(re.compile("partly tried, 1 of 3 modes ran"))
    ours.click()
    dialog = page.locator("dialog")
    expect(dialog.locator("li")).to_contain_text(["not tried", "not tried", "1 fail, 2 pass"])
    dialog.click(position={"x": 5, "y": 5})
    expect(dialog).to_be_visible()
    page.mouse.click(2, 2)
    expect(dialog).to_be_hidden()


def test_the_heat_map_follows_the_colour_scheme(page):
    def brightness(selector, style):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{style}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

    expect(page.locator(f"#{LARGE} .heat path").first).to_have_attribute("d", "M95 23h1")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert abs(brightness(".heat path", "stroke") - brightness("body", "backgroundColor")) > 140


def test_follow_a_cell_by_keyboard_past_a_filter(page):
    page.get_by_label("Operator").select_option("Pad")
    page.get_by_role("button", name="BitwiseXor int32 opset 18").first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text("BitwiseXor, int64, opset 18")
    page.locator("dialog a").press("Enter")
    expect(page.locator("#xor-int64-wide-values mark")).to_have_text(["1", "1", "0", "1"])
    expect(page.locator("#xor-int64-wide-values .bits")).to_be_visible()


def test_the_overview_leads_to_an_operators_matrix(page):
    page.locator("#op-Pad summary").click()
    expect(page.locator("#op-Pad .matrix").first).to_be_hidden()
    page.get_by_role("link", name="Pad: fail").click()
    expect(page.locator("#op-Pad .matrix").first).to_be_visible()


def test_a_link_opens_its_finding(page, address):
    page.goto(f"{address}#gridsample-cubic-border-outside")
    expect(page.locator(".sample circle")).to_be_visible()
    expect(
        page.get_by_text(re.compile(r"^\[8\.14\d+, 8\.14\d+\] at \[0, 0, 0, 1\]"))
    ).to_be_visible()


def test_hostile_text_stays_text_and_nothing_overflows_a_phone(page):
    page.set_viewport_size(PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    expect(page.locator("#made-up")).to_contain_text(NASTY[:40])
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.fixture
def show(context, tmp_path):
    """Opens the page of a record, on a phone."""
    opened, numbers = context.new_page(), itertools.count()
    opened.set_viewport_size(PHONE)

    def show(made, place=""):
        run_directory.write(folder := tmp_path / str(next(numbers)), made)
        opened.goto(f"{(folder / 'index.html').as_uri()}#{place}")
        return opened

    yield show
    opened.close()


def test_the_header_has_the_outcome_in_words_and_colour(show):
    mild, colours = record(FINDINGS[SHAPE]), set()
    mild.runs[0].tally.cells["Pad-opset18-int8-edge pass"] = 1
    passing = replace(mild, fail_on="crash")
    cut_short = replace(passing, runs=(replace(passing.runs[0], is_complete=False),))
    for made, word in ((passing, "Passed"), (mild, "Failed"), (cut_short, "Incomplete")):
        outcome = show(made).locator("#outcome")
        expect(outcome).to_have_text(word)
        colour = outcome.evaluate("each => getComputedStyle(each).backgroundColor")
        red, green, _ = map(int, re.findall(r"\d+", colour))
        assert (green > red) == (word == "Passed")
        colours.add(colour)
    assert len(colours) == 3


def test_the_hangs_of_siblings_are_one_row(show):
    def hang(op, name, *traits):
        indices = np.array([[0]] if op == "ScatterND" else [0])
        made = finding(Case(op, 18, (np.ones(2), indices, np.ones(1))), target(), name, "timeout")
        needs = dict.fromkeys(traits, Weight.NOTABLE)
        return replace(made, causes=(replace(made.causes[0], symptom=HANGS, needs=needs),))

    made = record(
        hang("ScatterElements", "one", "a NaN", "a negative index"),
        hang("ScatterElements", "two", "a NaN", "a repeated index"),
        hang("ScatterND", "three", "a NaN"),
        hang("ScatterND", "other", "an infinity"),
    )
    page = show(made)
    expect(page.locator("#findings > details > summary .title")).to_have_text(
        ["ScatterElements hangs with a NaN (also ScatterND)", "ScatterND hangs with an infinity"]
    )
    expect(page.locator("#three")).to_be_hidden()
    expect(show(made, "three").locator("#three dl").first).to_be_visible()
    page.get_by_label("Search").fill("infinity")
    expect(page.locator(".row")).to_be_hidden()


def test_the_overview_names_uncovered_types_and_a_phone_can_read_its_legend(show):
    made = record(FINDINGS[SHAPE])
    made.runs[0].tally.cells["Cast-opset18-int8-float32 pass"] = 1
    selection = Selected(("Cast",), (18,), ("int8",), ("float32",), False)
    selection = replace(selection, left_out={"not covered on string": ("Cast",)})
    page = show(replace(made, runs=(replace(made.runs[0], selection=selection),)))
    expect(page.locator("#overview dt")).to_have_text(["default", "conversion"])
    expect(page.get_by_role("link", name="Cast: partly covered")).to_contain_text("on string")
    page.locator("#overview .signs summary").click()
    expect(page.locator("#overview").get_by_text("ran on another device")).to_be_visible()


def test_a_key_skips_to_the_findings(page):
    page.set_viewport_size(PHONE)
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the findings")).to_be_in_viewport()
    page.keyboard.press("f")
    expect(page.locator("#findings")).to_be_focused()
    page.get_by_label("Search").press_sequentially("float16")
    expect(page.get_by_label("Search")).to_have_value("float16")


def test_a_cut_value_keeps_its_difference_and_a_wide_tensor_opens_at_it(show):
    words = np.array([f"{'long ' * 20}{at}" for at in range(12)], object)
    made = finding(Case("Identity", 18, (words,)), target())
    wrong = np.array([*words[:-1], words[-1][:-2] + "99"], object)
    page = show(record(replace(made, actual=(wrong,))), made.id)
    expect(page.locator("td.right")).to_have_text(re.compile(r'^\.\.\..*long 11"$'))
    expect(page.locator("td.wrong")).to_have_text(re.compile(r'^\.\.\..*long 99"$'))
    page.wait_for_function(
        """() => {
            const box = document.querySelector("td.wrong").getBoundingClientRect();
            return box.left >= 0 && box.right <= innerWidth;
        }"""
    )


def test_gridsamples_picture_names_its_axes_and_its_default_padding(show):
    case = Case("GridSample", 20, (np.ones((1, 1, 2, 3)), np.array([[[[0.5, -0.5]]]])))
    page = show(record(finding(case, target())))
    expect(page.locator(".sample + figcaption")).to_contain_text(
        "x=1.75, y=0, with padding_mode=zeros"
    )
    expect(page.locator(".sample text")).to_contain_text(["x", "y"])


def test_a_graph_has_a_line_for_each_node(show):
    text = """<ir_version: 8, opset_import: ["" : 18]>
        g (float[2] x) => (float[2] z) { y = Neg(x) z = Abs(y) }"""
    case = from_model(parser.parse_model(text), {"x": np.ones(2, np.float32)})
    lines = show(record(finding(case, target()))).locator(".case").inner_text().splitlines()
    assert [each.count(" = ") for each in lines if "(x)" in each or "(y)" in each] == [1, 1]
