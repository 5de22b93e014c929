
// The table of queries: filter, sort, and open a row to see its results side by side.
function explore(holder) {
  const PAGE = 25;
  const data = JSON.parse(holder.firstElementChild.textContent);
  const snippets = new Map(Object.entries(data.snippets));
  const filter = element("input");
  const body = element("tbody");
  const more = element("button");
  let shown = PAGE;
  let opened = null;

  function detail(row) {
    const grades = row.grades && new Map(Object.entries(row.grades));
    const [first, ...others] = row.sides;
    const comparisons = others.flatMap((side) => [
      noteList(side.notes),
      sideBySide(first, side, snippets, grades),
    ]);
    const cell = element("td", "", element("p", "", row.text || row.cells[0]), ...comparisons);
    cell.colSpan = data.header.length;
    return element("tr", "detail", cell);
  }

  function line(row) {
    const cells = row.cells.map((text, column) => {
      const tone = /^[-+].*[1-9]/.test(text) ? (text[0] === "+" ? "up" : "down") : "";
      const cell = element("td", column < data.labels ? "" : `figure ${tone}`, text);
      cell.dataset.label = data.header[column];
      return cell;
    });
    const node = element("tr", "row", ...cells);
    node.tabIndex = 0;
    node.ariaExpanded = row === opened;
    node.onclick = () => {
      const position = [...body.querySelectorAll(".row")].indexOf(node);
      opened = row === opened ? null : row;
      draw();
      body.querySelectorAll(".row")[position].focus();
    };
    node.onkeydown = (event) => event.key === "Enter" && node.click();
    return row === opened ? [node, detail(row)] : [node];
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const rows = data.rows.filter((row) => row.cells.join(" ").toLowerCase().includes(wanted));
    const visible = rows.filter((row, position) => position < shown || row === opened);
    body.replaceChildren(...visible.flatMap(line));
    more.hidden = rows.length <= shown;
    more.textContent = `Show more (${rows.length - shown} left)`;
  }

  function sort(column) {
    const sign = headings[column].ariaSort === "ascending" ? -1 : 1;
    const figure = (text) => parseFloat(text.replaceAll(",", "")) || 0;
    const compare =
      column < data.labels
        ? new Intl.Collator(undefined, { numeric: true }).compare
        : (a, b) => figure(a) - figure(b);
    data.rows.sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
    headings.forEach((heading) => (heading.ariaSort = null));
    headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
    draw();
  }

  const headings = data.header.map((name, column) => {
    const button = element("button", "", name);
    button.onclick = () => sort(column);
    return element("th", column < data.labels ? "" : "figure", button);
  });
  Object.assign(filter, { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: draw });
  more.onclick = () => {
    shown *= 4;
    draw();
  };
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset.key) return;
    opened = data.rows.find((row) => row.key === target.dataset.key);
    filter.value = "";
    draw();
    body.querySelector(".detail")?.scrollIntoView({ block: "center" });
  });
  const head = element("thead", "", element("tr", "", ...headings));
  holder.append(filter, element("div", "scroll", element("table", "wide", head, body)), more);
  draw();
}

document.querySelectorAll("#explorer").forEach(explore);
