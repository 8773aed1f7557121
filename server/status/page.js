// Whatever the server sends enters the document through `element`, as text and never as markup.
"use strict";

const PERIOD_MS = 1000;
const PATIENCE_MS = 10000;
const MOST_ROWS = 50;
const MOST_DOC_CHARACTERS = 80;
const TOKEN_KEY = "arrayd-token";
// The page's own polling would hide a quiet server's traffic.
const POLLED_OPS = new Set(["devices", "list", "function_list", "jobs", "plans", "pipeline_list"]);

class TokenNeeded extends Error {}

let previous = null; // the last sample of the counters, from which rates come

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const note = (text) => element("p", "", text);

function table(headings, rows, whenEmpty) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  if (rows.length === 0) return note(whenEmpty);
  return element("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

const shape = (lengths) => lengths.join(" × ") || "scalar";

async function get(path) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // The path is relative, so that the page also works under a proxy's prefix.
  const response = await fetch(path, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401) throw new TokenNeeded(token ? "the token was refused" : "locked");
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Error(body?.error?.message ?? `HTTP status ${response.status}`);
}

const getJson = async (path) => (await get(path)).json();

function memoryCard(title, used, budget, kinds, remark) {
  const shares = Object.entries(kinds).map(([kind, bytes]) => {
    const share = element("div", kind);
    share.style.width = `${(100 * bytes) / budget}%`;
    return share;
  });
  const keys = Object.entries(kinds).map(([kind, bytes]) =>
    element("span", `key ${kind}`, `${kind} ${size(bytes)}`));
  return element("div", "", element("h3", "", title),
    note(`${size(used)} of ${size(budget)}${remark}`), element("div", "bar", ...shares), ...keys);
}

function memoryView({ devices, host }) {
  const cards = devices.map(({ id, name, queued, memory: { used, budget, arrays, plans } }) =>
    memoryCard(`${id}: ${name}`, used, budget, { arrays, plans, calls: used - arrays - plans },
      `, ${queued} in the queue`));
  return [...cards, memoryCard("Main memory", host.used, host.budget, { used: host.used }, "")];
}

// Adds up the samples of one Prometheus family by their `op` label.
function byOp(metrics, family) {
  const totals = new Map();
  const samples = new RegExp(`^arrayd_${family}\\{op="([^"]*)".*\\} (\\S+)$`, "gm");
  for (const [, op, value] of metrics.matchAll(samples))
    totals.set(op, (totals.get(op) ?? 0) + Number(value));
  return totals;
}

function callsView(metrics) {
  const calls = byOp(metrics, "calls_total");
  const errors = byOp(metrics, "errors_total");
  const seconds = byOp(metrics, "run_seconds_sum");
  const runs = byOp(metrics, "run_seconds_count");
  const now = performance.now();
  const before = previous;
  // A counter falls when the server restarts.
  const rate = (op) =>
    before ? (1000 * Math.max(calls.get(op) - (before.calls.get(op) ?? 0), 0)) / (now - before.now) : 0;
  const rows = [...calls.keys()]
    .filter((op) => !POLLED_OPS.has(op))
    .sort((a, b) => rate(b) - rate(a) || calls.get(b) - calls.get(a))
    .slice(0, MOST_ROWS)
    .map((op) => [op, before ? rate(op).toFixed(1) : "…", calls.get(op), errors.get(op) ?? 0,
      runs.get(op) ? `${((1000 * seconds.get(op)) / runs.get(op)).toFixed(2)} ms` : ""]);
  previous = { calls, now };
  return [table(["operation", "per second", "total", "errors", "mean run"], rows, "No calls yet.")];
}

function jobsView({ jobs }) {
  const rows = jobs.map((job) =>
    [job.id, job.function ?? job.op, job.state, `${Math.floor(100 * job.progress)}%`]);
  return [table(["job", "operation", "state", "progress"], rows, "No jobs.")];
}

function place({ device, shards, shard_axis: axis, group }) {
  if (!shards) return device;
  const members = group ? `the ${shards.length} ranks of ${group}` : shards.map((shard) => shard.device).join(", ");
  return axis === null ? `whole on ${members}` : `cut along axis ${axis} over ${members}`;
}

function arraysView({ arrays, next }) {
  const rows = arrays.map((info) =>
    [info.name, info.dtype, shape(info.shape), size(info.nbytes), place(info)]);
  const more = next ? [note(`These are the first ${MOST_ROWS} by name.`)] : [];
  return [table(["name", "dtype", "shape", "size", "device"], rows, "No arrays."), ...more];
}

function functionsView({ functions, next }) {
  const rows = functions.map((info) => [`${info.name}(${info.inputs.join(", ")})`,
    info.results.join(", "), size(info.nbytes), (info.doc ?? "").slice(0, MOST_DOC_CHARACTERS)]);
  const more = next ? [note(`These are the first ${MOST_ROWS} by name.`)] : [];
  return [table(["function", "results", "size", "doc"], rows, "No functions."), ...more];
}

function pipelinesView({ pipelines }) {
  const rows = pipelines.map((info) => [info.name, info.function, info.state, info.blocks,
    info.failed_blocks, size(info.received_bytes), size(info.sent_bytes), info.stalls, info.disconnects]);
  const errors = pipelines.filter((info) => info.error).map(({ name, error }) =>
    element("p", "bad", `${name}, block ${error.details.block}: ${error.message}`));
  const headings =
    ["name", "function", "state", "blocks", "failed", "received", "sent", "stalls", "disconnects"];
  return [table(headings, rows, "No pipelines."), ...errors];
}

function plansView(caches) {
  const totals = caches.map((cache, id) =>
    note(`Device ${id}: ${cache.curr_size} cached in ${size(cache.curr_memsize)}, ` +
      `hits ${cache.hits}, misses ${cache.misses}`));
  // A plan over several devices has a slot in the cache of each.
  const plans = new Map();
  for (const plan of caches.flatMap((cache) => cache.plans))
    plans.set(plan.id, { ...plan, bytes: plan.bytes + (plans.get(plan.id)?.bytes ?? 0) });
  const rows = [...plans.values()].slice(0, MOST_ROWS).map((plan) => [shape(plan.shape),
    plan.axes.join(", "), `${plan.type} ${plan.precision}`, size(plan.bytes), plan.devices.join(", ")]);
  return [...totals, table(["shape", "axes", "type", "size", "devices"], rows, "No plans.")];
}

// Leaves a section alone when nothing has changed, so that its text can be selected.
function show(id, children) {
  const fresh = byId(id).cloneNode(false);
  fresh.append(...children);
  if (!fresh.isEqualNode(byId(id))) byId(id).replaceChildren(...children);
}

async function fill(id, view, pending) {
  try {
    show(id, view(await pending));
  } catch (error) {
    show(id, [element("p", "bad", error.message)]);
  }
}

function setState(text, isBad) {
  byId("state").className = isBad ? "bad" : "";
  show("state", [text]);
}

function askForToken(reason) {
  sessionStorage.removeItem(TOKEN_KEY);
  byId("report").hidden = byId("logout").hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
  setState(reason, true);
}

async function refresh() {
  const pool = await getJson("v1/devices");
  show("memory", memoryView(pool));
  await Promise.all([
    fill("calls", callsView, get("metrics").then((response) => response.text())),
    fill("jobs", jobsView, getJson(`v1/jobs?limit=${MOST_ROWS}`)),
    fill("arrays", arraysView, getJson(`v1/arrays?limit=${MOST_ROWS}`)),
    fill("functions", functionsView, getJson(`v1/functions?limit=${MOST_ROWS}`)),
    fill("pipelines", pipelinesView, getJson("v1/pipelines")),
    fill("plans", plansView,
      Promise.all(pool.devices.map(({ id }) => getJson(`v1/devices/${id}/plans`)))),
  ]);
  byId("report").hidden = false;
  byId("logout").hidden = !sessionStorage.getItem(TOKEN_KEY);
  setState("live", false);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error instanceof TokenNeeded) return askForToken(error.message);
    setState(`not live: ${error.message}`, true);
  }
  setTimeout(poll, PERIOD_MS);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  byId("login").reset();
  byId("login").hidden = true;
  poll();
});
byId("logout").addEventListener("click", () => {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
});
poll();
