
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

function verdict({ difficulty, label, route = [], reason, remembered, searches = 1, added_ms = 0 }, failed) {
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
    failed ? fact("Fell back", element("span", "chip warn", spaced(reason))) : null,
    fact("Cluster searches", element("b", "", searches)),
    remembered && fact("Decision", element("span", "chip muted", "remembered")),
    fact("Added", element("b", "", `${added_ms.toFixed(0)} ms`)),
  );
}

function senseChips(senses, searches) {
  const chips = senses.map(({ label, share }, place) => {
    const chip = element("button", "", label, element("small", "", `${Math.round(100 * share)}%`));
    chip.onclick = () => go({ ...question(), text: searches[place], senses: false });
    return chip;
  });
  return chips.length ? element("div", "choices", ...chips) : null;
}

function details({ notes = {}, reason }, predictors, meanings) {
  const rows = Object.entries(predictors).map(([name, value]) =>
    element("div", "", name, element("span", "figure", value?.toFixed(3) ?? "none"), element("small", "", meanings[name])),
  );
  return element(
    "details",
    "",
    element("summary", "", "Notes and predictors"),
    noteList(reason ? { ...notes, reason } : notes),
    element("div", "predictors", ...rows),
  );
}

function explanation(found) {
  const { decision, before, after, offset } = found;
  const snippets = new Map([...before, ...after].map((hit) => [hit.id, hit.snippet]));
  const side = (name, source, hits, total) => ({
    name,
    remark: total == null ? source : `${total.toLocaleString()} hit${total === 1 ? "" : "s"} ${source}`,
    ids: hits.map((hit) => hit.id),
    offset,
    empty: total === 0 ? "No hits" : offset ? "This page is past the last hit" : "This search lists no hits",
  });
  return [
    element("p", "summary", found.summary),
    senseChips(decision.senses ?? [], found.choices),
    verdict(decision, found.failed),
    sideBySide(
      side("Before", "from the cluster", before, found.total_before),
      side("After", inShadow ? "if shadow mode were off" : "through the proxy", after, found.total_after),
      snippets,
      null,
    ),
    details(decision, found.predictors, found.meanings),
  ].filter(Boolean);
}

function question() {
  return { index: byId("index").value, text: byId("text").value, mode: byId("mode").value, senses: byId("senses").checked };
}

function showQuestion({ index, text, mode, senses }) {
  byId("index").value = index || byId("index").value;
  byId("text").value = text ?? "";
  if (mode && ![...byId("mode").options].some((option) => option.value === mode)) byId("mode").append(new Option(mode));
  byId("mode").value = mode ?? "";
  byId("senses").checked = Boolean(senses);
  fitText();
}

function fitText() {
  byId("text").classList.toggle("pasted", /[{\n]/.test(byId("text").value));
}

async function explain(asking) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify({ ...asking, mode: asking.mode || null });
  const reply = await fetch("explain", { method: "POST", headers, body }).catch(() => {
    throw new Error("The proxy is not answering. Is qd serve still running?");
  });
  if (reply.status === 413) throw new Error("The search is too long.");
  const found = await reply.json().catch(() => ({}));
  if (!reply.ok || !found.decision) throw new Error(found.error ?? `The proxy answered ${reply.status}.`);
  return found;
}

const welcome = [...byId("result").children];
let asked = 0;
let inShadow = false;

function showResult(nodes) {
  byId("result").replaceChildren(...nodes);
  byId("result").ariaBusy = false;
}

async function ask(remark) {
  const mine = ++asked;
  byId("result").ariaBusy = true;
  try {
    const found = await explain(question());
    if (mine !== asked) return;
    byId("index").value = found.index;
    showResult([...(remark ? [element("p", "notice", remark)] : []), ...explanation(found)]);
  } catch (error) {
    if (mine === asked) showResult([element("p", "notice", error.message)]);
  }
}

// The question lives in the address's fragment, which the browser never sends to a server.
function go(asking, remark) {
  showQuestion(asking);
  const fragment = `#${new URLSearchParams(Object.entries(question()).filter(([, value]) => value))}`;
  if (fragment !== location.hash || location.search) history.pushState(null, "", location.pathname + fragment);
  ask(remark);
}

function followAddress() {
  const asking = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  showQuestion(asking);
  // A link on another site fills in the form, but may not run a search.
  if (asking.text && location.search !== "?linked") return ask();
  asked++;
  showResult(welcome);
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

function showEmpty(rates) {
  const rows = rates.map(([arm, when, empty, known]) =>
    element(
      "div",
      "share",
      element("span", "", (arm ? `${arm}, ` : "") + (when === "before" ? "as typed" : "through the proxy")),
      element("small", "figure", `${empty.toLocaleString()} · ${((100 * empty) / known).toFixed(1)}%`),
      track(empty / known, when === "before" ? "muted" : "accent"),
    ),
  );
  fill("empty", rows, "No searches yet.");
}

function recentQuery({ index, text, search, mode, senses, difficulty, route, time }) {
  const score = difficulty == null ? null : element("span", `chip ${toneOf(difficulty)}`, difficulty.toFixed(2));
  const button = element("button", "", element("span", "", text), score);
  button.title = `${text}\n${route.join(" + ") || "pass"}, at ${new Date(1000 * time).toLocaleTimeString()}`;
  button.value = `${index}/${text}`;
  const remark = search ? null : "Only the text of this search was kept, so it runs without its filters and options.";
  button.onclick = () => go({ index, text: search ?? text, mode, senses }, remark);
  return button;
}

let lastRecent;

function showRecent(recent) {
  const list = byId("recent");
  const content = JSON.stringify(recent);
  // A list that moves under the pointer cannot be clicked.
  if (content === lastRecent || (list.querySelector("button:hover") && matchMedia("(hover: hover)").matches)) return;
  lastRecent = content;
  const focused = list.querySelector(":focus");
  const buttons = recent.map(recentQuery);
  const successor = focused && (buttons.find((button) => button.value === focused.value) ?? focused);
  fill("recent", focused && successor === focused ? [...buttons, focused] : buttons, "None yet.");
  successor?.focus({ preventScroll: true });
}

function showNotices(notices) {
  byId("notices").hidden = !notices.length;
  byId("notices").replaceChildren(...notices.map((notice) => element("p", "notice", notice)));
}

let started = false;

function showActivity({ indices, modes, shadow, notices, routes, classes, arms, empty, recent }) {
  if (!started) {
    started = true;
    byId("indices").append(...indices.map((name) => new Option(name)));
    byId("index").value ||= indices[0] ?? "";
    byId("mode").append(...modes.map((name) => new Option(name)));
    if (location.hash) followAddress();
  }
  inShadow = shadow;
  showNotices(shadow ? ["Shadow mode: decisions are recorded, and no reply is changed.", ...notices] : notices);
  const total = showMix("routes", routes, (name) => (name === "pass" ? "muted" : "accent"));
  const order = [...CLASS_TONES.keys()];
  classes.sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  showMix("classes", classes, (name) => CLASS_TONES.get(name) ?? "accent");
  byId("arms").parentElement.hidden = !showMix("arms", arms, () => "accent") || shadow;
  showEmpty(empty);
  showRecent(recent);
  document.querySelector("header p").textContent = `${total.toLocaleString()} searches since the proxy started`;
}

async function refresh() {
  try {
    showActivity(await (await fetch("activity")).json());
  } catch {
    showNotices(["The proxy is not answering."]);
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("ask").onsubmit = (event) => {
  event.preventDefault();
  go(question());
};
byId("text").oninput = fitText;
byId("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("ask").requestSubmit();
};
byId("mode").onchange = byId("senses").onchange = () => byId("text").value && go(question());
addEventListener("popstate", followAddress);
refresh();
