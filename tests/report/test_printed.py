import subprocess

import pytest

from olssim.report.latex import escaped, latex
from olssim.report.markdown import markdown
from olssim.report.printed import printed_table
from olssim.report.spreadsheets import spreadsheets
from olssim.report.table import Row, Table
from olssim.report.view import View

ALPHABETS = "".join(map(chr, [*range(33, 127), *range(0xA1, 0x180), *range(0x391, 0x3CF), 0x4E2D]))


def tables_of(results):
    view = View(results)
    return {name: printed_table(view, name, frame) for name, frame in spreadsheets(view).items()}


def test_values_are_rounded_to_their_monte_carlo_error(mixed):
    table = tables_of(mixed)["bias_variance"]
    row = dict(zip(table.headers[1:], table.rows[1].cells, strict=True))
    sd = mixed.summary.query("scenario == 1 and estimator == 'ols' and term == 'x' and measure == 'sd'").iloc[
        0
    ]
    assert (row["Estimator"], row["Term"], row["Truth"]) == ("ols", "x", "2")
    assert 0.005 < sd["mcse"] < 0.01
    assert row["SD"] == f"{sd['value']:.2f} ({sd['mcse']:.3f})"
    assert row["SD"] in markdown(table) and row["SD"] in latex(table)


def test_markdown_keeps_labels_as_text():
    table = Table("T", ["Case", "Bias"], [Row("a|b\n<i>*c*</i> $x_1$ &amp; \\", ["-1"])], 0)
    assert markdown(table).splitlines()[2:] == [
        "| Case | Bias |",
        "| --- | ---: |",
        r"| a\|b &lt;i&gt;\*c\*&lt;/i&gt; \$x\_1\$ &amp;amp; \\ | -1 |",
    ]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("$x_1 & 5%$", r"\$x\_1 \& 5\%\$"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("<a>--", r"\textless{}a\textgreater{}-{}-{}"),
        ("Érdős", r"\'{E}rd\H{o}s"),
        ("β̂ Ω λ²", r"$\hat{\beta}$ $\Omega$ $\lambda$$^2$"),
        ("中", "{[}U+4E2D{]}"),
    ],
)
def test_latex_keeps_labels_as_text(label, expected):
    assert escaped(label) == expected


def test_the_latex_compiles_and_fits_the_page(pdflatex, tmp_path, mixed, labelled, grid, awkward):
    tables = [table for results in (mixed, labelled, grid, awkward) for table in tables_of(results).values()]
    rows = [Row(character, [character * 2]) for character in ALPHABETS]
    tables.append(Table("$5% & #1 é β", ["[a]", "*"], rows, 1))
    body = "\\clearpage\n".join(map(latex, tables))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}\n", encoding="ascii")
    command = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not [fault for fault in ("Overfull", "Float too large", "Missing character") if fault in log]
