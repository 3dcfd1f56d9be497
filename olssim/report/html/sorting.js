// A column's button sorts its table up, then down, then back to the first order.
const collator = new Intl.Collator("en", { numeric: true });

// Null for a cell without a value, such as "failed"; those go last in both directions.
function sortKey(cell, byValue) {
  if (byValue) return "value" in cell.dataset ? Number(cell.dataset.value.replace("inf", "Infinity")) : null;
  const text = cell.textContent.trim();
  return text === "-" || text === "" ? null : text;
}

function sorted(rows, column, sign) {
  const byValue = rows.some((row) => "value" in row.cells[column].dataset);
  const keyed = rows.map((row) => [sortKey(row.cells[column], byValue), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (byValue ? (a > b) - (a < b) : collator.compare(a, b));
  });
  return keyed.map(([, row]) => row);
}

for (const table of document.querySelectorAll("table")) {
  const original = [...table.tBodies[0].rows];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    // Chromium leaves a button blank where it repeats the headings on later pages, so paper gets plain text.
    const onPaper = document.createElement("span");
    onPaper.className = "on-paper";
    onPaper.append(...header.cloneNode(true).childNodes);
    button.append(...header.childNodes);
    header.append(button, onPaper);
    button.addEventListener("click", () => {
      const order = { null: "ascending", ascending: "descending" }[header.getAttribute("aria-sort")];
      for (const other of headers) other.removeAttribute("aria-sort");
      if (order) header.setAttribute("aria-sort", order);
      const rows = order ? sorted(original, column, order === "ascending" ? 1 : -1) : original;
      // Every row holds its group's name, which shows only where the group changes.
      rows.forEach((row, at) => {
        row.classList.toggle("first", row.cells[0].textContent !== rows[at - 1]?.cells[0].textContent);
      });
      table.tBodies[0].append(...rows);
    });
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
