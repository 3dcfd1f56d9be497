// A column's button sorts its table up, then down, then back to the first order.
const collator = new Intl.Collator("en", { numeric: true });

// Null for a cell without a value, such as "failed"; those go last in both directions.
function sortKey(cell) {
  const text = cell.textContent.trim();
  if (!cell.classList.contains("number")) return text === "-" || text === "" ? null : text;
  const value = parseFloat(text.replace(/[~≈,]/g, ""));
  return Number.isNaN(value) ? null : value;
}

function sorted(rows, column, sign) {
  const keyed = rows.map((row) => [sortKey(row.cells[column]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  return keyed.map(([, row]) => row);
}

for (const table of document.querySelectorAll("table")) {
  const original = [...table.tBodies[0].rows];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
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
