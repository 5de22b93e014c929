
const REFRESH_MS = 2000;
const byId = (id) => document.getElementById(id);
const spaced = (name) => name.replaceAll("_", " ");
const toneOf = (difficulty) => (difficulty >= 0.75 ? "down" : difficulty >= 0.5 ? "warn" : "up");
const CLASS_TONES = new Map([["very_hard", "down"], ["hard", "warn"], ["easy", "up"], ["very_easy", "up"]]);

function track(share, tone) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("span", `track ${tone}`, fill);
}

function fact(label, ...content) {
  return element("div", "", element("small", "", label), element("span", "", ...content));
}

function verdict({ difficulty, label, route = [], reason, remembered, searches = 1, added_ms = 0 }) {
  const steps = route.map((name) => element("span", "chip accent", name));
  return element(
    "div",
    "verdict",
    difficulty == null
      ? null
      : fact(
          "Difficulty",
          element("b", "", difficulty.toFixed(2)),
          track(difficulty, toneOf(difficulty)),
          element("span", `chip ${toneOf(difficulty)}`, spaced(label ?? "")),
        ),
    fact("Route", ...(steps.length ? steps : [element("span", "chip muted", "pass")])),
    reason && fact("Reason", element("span", "chip warn", spaced(reason))),
    fact("Cluster searches", element("b", "", searches)),
    remembered && fact("Decision", element("span", "chip muted", "remembered")),
    fact("Added", element("b", "", `${added_ms.toFixed(0)} ms`)),
  );
}

function predictorList(predictors) {
  const rows = Object.entries(predictors).map(([name, value]) =>
    element("div", "", name, element("span", "figure", value?.toFixed(3) ?? "none")),
  );
  const summary = element("summary", "", `${rows.length} predictors`);
  return rows.length ? [element("details", "", summary, element("div", "predictors", ...rows))] : [];
}

function explanation({ decision, predictors, before, after }) {
  const snippets = new Map([...before, ...after].map((hit) => [hit.id, hit.snippet]));
  const side = (name, remark, hits) => ({ name, remark, ids: hits.map((hit) => hit.id) });
  return [
    verdict(decision),
    noteList(decision.notes ?? {}),
    sideBySide(side("Before", "from the cluster", before), side("After", "through the proxy", after), snippets, null),
    ...predictorList(predictors),
  ];
}

let asked = 0;

async function ask() {
  const mine = ++asked;
  const question = { index: byId("index").value, text: byId("text").value, mode: byId("mode").value || null };
  byId("result").ariaBusy = true;
  let shown;
  try {
    const headers = { "Content-Type": "application/json" };
    const reply = await fetch("explain", { method: "POST", headers, body: JSON.stringify(question) });
    if (reply.status === 413) throw new Error("The search is too long.");
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error);
    shown = explanation(body);
  } catch (error) {
    shown = [element("p", "notice", error.message)];
  }
  if (mine !== asked) return;
  byId("result").replaceChildren(...shown);
  byId("result").ariaBusy = false;
}

function fill(id, children, otherwise) {
  byId(id).replaceChildren(...(children.length ? children : [element("p", "empty", otherwise)]));
}

function showMix(id, counts, tone) {
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const shares = counts.map(([name, count]) =>
    element(
      "div",
      "share",
      element("span", "", spaced(name).replaceAll(",", " + ")),
      element("small", "figure", `${count.toLocaleString()} · ${Math.round((100 * count) / total)}%`),
      track(count / total, tone(name)),
    ),
  );
  fill(id, shares, "No searches yet.");
  return total;
}

function recentQuery({ index, text, difficulty, route, time }) {
  const score = difficulty == null ? null : element("span", `chip ${toneOf(difficulty)}`, difficulty.toFixed(2));
  const button = element("button", "", element("span", "", text), score);
  button.title = `${text}\n${route.join(" + ") || "pass"}, at ${new Date(1000 * time).toLocaleTimeString()}`;
  button.onclick = () => {
    byId("index").value = index;
    byId("text").value = text;
    ask();
  };
  return button;
}

function showNotices(notices) {
  byId("notices").hidden = !notices.length;
  byId("notices").replaceChildren(...notices.map((notice) => element("p", "notice", notice)));
}

function showActivity({ indices, modes, shadow, notices, routes, classes, arms, recent }) {
  if (!byId("indices").children.length) {
    byId("indices").append(...indices.map((name) => new Option(name)));
    byId("index").value ||= indices[0] ?? "";
    byId("mode").append(...modes.map((name) => new Option(name)));
  }
  showNotices(shadow ? ["Shadow mode: decisions are recorded, and no reply is changed.", ...notices] : notices);
  const total = showMix("routes", routes, (name) => (name === "pass" ? "muted" : "accent"));
  const order = [...CLASS_TONES.keys()];
  classes.sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  showMix("classes", classes, (name) => CLASS_TONES.get(name) ?? "accent");
  byId("arms").parentElement.hidden = !showMix("arms", arms, () => "accent") || shadow;
  fill("recent", recent.map(recentQuery), "None yet.");
  document.querySelector("header p").textContent = `${total.toLocaleString()} searches since the proxy started`;
}

let lastActivity;

async function refresh() {
  try {
    const text = await (await fetch("activity")).text();
    // A list that moves under the pointer cannot be clicked.
    if (text !== lastActivity && !byId("recent").matches(":hover")) {
      showActivity(JSON.parse(text));
      lastActivity = text;
    }
  } catch {
    showNotices(["The proxy is not answering."]);
    lastActivity = null;
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("ask").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("mode").onchange = () => byId("text").value && ask();
refresh();
