"""The page, driven in headless Chromium."""

import re
import shutil
from dataclasses import replace

import pytest

from reports import run_directory
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import NASTY, finding, record, target
from tests.reports.test_exports import HOSTILE

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None) or pytest.skip("no Chromium")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    names = ("pad-wrap-after-crop", "gridsample-cubic-border-outside", "xor-int64-wide-values")
    findings = [finding(case_of(BY_ID[name]), target(), name) for name in names]
    run_directory.write(folder, record(*findings, replace(HOSTILE, is_known=True)))
    return (folder / "index.html").as_uri()


@pytest.fixture
def page(browser, address):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    opened, trouble = context.new_page(), []
    opened.on("console", lambda message: trouble.append(message.text))
    opened.on("pageerror", trouble.append)
    opened.on("dialog", trouble.append)
    opened.on("request", lambda r: r.url.startswith((address, "data:")) or trouble.append(r.url))
    opened.goto(address)
    yield opened
    context.close()
    assert not trouble


def test_filter(page):
    expect(page.locator("h1")).to_contain_text("3 new findings")
    page.get_by_label("Operator").select_option("Pad")
    expect(page.locator(".finding:visible")).to_have_count(2)
    page.get_by_label("Search").fill("after-crop")
    expect(page.locator(".finding:visible")).to_have_count(1)
    page.get_by_role("link", name="1 known").click()
    expect(page.locator("#shown")).to_have_text("0 of 4 shown")


def test_open_a_finding_and_copy_its_command(page):
    shown = page.locator("#pad-wrap-after-crop")
    shown.locator("summary").first.press("Enter")
    expect(shown.locator("td.cropped")).to_have_text(["1.0", "2.0"])
    expect(shown.locator("td.padded.wrong")).to_have_count(2)
    shown.get_by_role("button", name="Copy the replay command").click()
    expect(shown.get_by_text("Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "onnx-parity replay findings/pad-wrap-after-crop --target ort-cpu"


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
    expect(page.locator("svg circle")).to_be_visible()
    expect(
        page.get_by_text(re.compile(r"^\[8\.14\d+, 8\.14\d+\] at \[0, 0, 0, 1\]"))
    ).to_be_visible()


def test_hostile_text_stays_text_and_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    expect(page.locator("#made-up")).to_contain_text(NASTY[:40])
    expect(page.locator("img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
