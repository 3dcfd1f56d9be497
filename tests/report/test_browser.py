import pytest

from olssim.report import html
from olssim.report.table import Row, Table

ROWS = [
    Row(" 2. b", ["p", "10.5 (0.2)"]),
    Row(" 2. b", ["q", "failed"]),
    Row(" 2. b", ["r", "-3e-7"]),
    Row("10. a", ["s", "~9*"]),
    Row("10. a", ["t", "≈-2"]),
    Row("10. a", ["u", "1,200"]),
]


def visit(page, results):
    """The errors and requests that the page goes on to make."""
    html.write_report(results)
    address = (results.folder / "report.html").as_uri()
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url == address or r.url.startswith("data:") or trouble.append(r.url))
    page.goto(address)
    return trouble


@pytest.mark.usefixtures("plain_figures")
def test_the_page_is_offline_and_labels_stay_text(page, labelled, labels):
    trouble = visit(page, labelled)
    assert page.title() == page.inner_text("h1") == "<script>alert(1)</script>"
    assert page.locator("h2").first.inner_text().startswith("Findings for the coefficient of x, unless")
    assert page.locator("script").count() == 1
    assert set(labels) <= set(page.locator("td").all_inner_texts())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 2
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert trouble == []


@pytest.mark.usefixtures("plain_figures")
def test_sorting_by_mouse_and_keyboard(page, mixed, monkeypatch):
    shown = Table("Sorted", ["Scenario", "Name", "Amount"], ROWS, 1)
    monkeypatch.setattr(html, "statistics_tables", lambda *_, **__: [shown])
    trouble = visit(page, mixed)
    table = page.locator("table", has_text="Amount")

    def order():
        return "".join(table.locator("td.words").all_inner_texts())

    def groups():
        spans = table.locator("tbody th span")
        return spans.evaluate_all("spans => spans.map(s => s.offsetHeight ? s.textContent.trim() : '')")

    table.get_by_role("button", name="Amount").click()
    assert order() == "trspuq"
    assert groups() == ["10. a", "2. b", "10. a", "2. b", "10. a", "2. b"]
    page.keyboard.press("Enter")
    assert order() == "upsrtq"
    assert table.locator("[aria-sort=descending]").inner_text() == "Amount"
    page.keyboard.press("Space")
    assert order() == "pqrstu"
    assert groups() == ["2. b", "", "", "10. a", "", ""]
    for key in ("Shift+Tab", "Shift+Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    assert order() == "stupqr"
    assert trouble == []
