"""Results as a notebook shows them."""

from olssim.report.findings import findings
from olssim.report.messages import at_most
from olssim.report.templates import render
from olssim.report.view import View
from olssim.report.wording import study_size
from olssim.results.results import Results

MOST_SENTENCES = 5


def notebook_html(results: Results) -> str:
    view = View(results)
    return render(
        "notebook",
        title=results.manifest.title,
        size=study_size(results.manifest),
        subject=view.subject,
        findings=[(topic, at_most(texts, MOST_SENTENCES, "the report")) for topic, texts in findings(view)],
    )
