"use strict";

// Children are appended as text or nodes, never parsed, so a query or a document cannot be markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child != null));
  return node;
}

function svgElement(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function noteList(notes) {
  const pairs = Object.entries(notes).flatMap(([name, note]) => [
    element("dt", "", name),
    element("dd", "", note),
  ]);
  return element("dl", "notes", ...pairs);
}

function movement(from, to) {
  if (from < 0) return element("span", "chip accent", "new");
  if (from === to) return null;
  return from > to
    ? element("span", "chip up", `↑${from - to}`)
    : element("span", "chip down", `↓${to - from}`);
}

function headed(snippet) {
  const [heading, ...rest] = snippet.split(" · ");
  return rest.length ? [element("strong", "", heading), ` ${rest.join(" · ")}`] : [heading];
}

// `mark(id, place)` gives a hit's chip, if it has one.
function hitList({ ids, offset = 0, empty = "No hits" }, mark, snippets, grades) {
  const items = ids.map((id, place) => {
    const grade = grades?.get(id);
    const item = element(
      "li",
      grade > 0 ? "hit relevant" : "hit",
      element("b", "", offset + place + 1),
      element("span", "", ...headed(snippets.get(id) || id)),
      grades && element("small", "", grade === undefined ? "unjudged" : `grade ${grade}`),
      mark(id, place),
    );
    item.title = `${id}\n${snippets.get(id) ?? ""}`;
    return item;
  });
  return element("ol", "", ...(items.length ? items : [element("li", "hit none", empty)]));
}

// Curves from each document's place on the left to its place on the right.
function threads(before, after) {
  const rows = Math.max(before.length, after.length, 1);
  const svg = svgElement("svg", { viewBox: `0 0 2 ${rows}`, preserveAspectRatio: "none" });
  svg.style.height = `calc(${rows} * var(--hit))`;
  after.forEach((id, to) => {
    const from = before.indexOf(id);
    if (from < 0) return;
    const [start, end] = [from + 0.44, to + 0.44];
    const tone = from > to ? "up" : from < to ? "down" : "muted";
    svg.append(svgElement("path", { class: tone, d: `M0 ${start}C1 ${start} 1 ${end} 2 ${end}` }));
  });
  return svg;
}

// A side is {name, remark, ids}, and may have an `offset` and a text for when it is `empty`.
// `snippets` and `grades` are Maps by id; `grades` may be null.
function sideBySide(before, after, snippets, grades) {
  const column = (side, mark) =>
    element(
      "div",
      "",
      element("h3", "", side.name, element("small", "", side.remark)),
      hitList(side, mark, snippets, grades),
    );
  const fellOut = (id) => (after.ids.includes(id) ? null : element("span", "chip down", "out"));
  return element(
    "div",
    "rankings",
    column(before, fellOut),
    threads(before.ids, after.ids),
    column(after, (id, place) => movement(before.ids.indexOf(id), place)),
  );
}
