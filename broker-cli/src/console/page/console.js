// The pages. What is being shown is kept in the address, after the #.
import { diagram, plot } from "./drawings.js";
import { age, badge, bytes, card, choice, count, figure, html, table, time } from "./elements.js";

const REFRESH_MILLISECONDS = 2000;
const FIRST_USER_ID = 65536;
const notice = document.querySelector("#notice");
let state, latest = 0, shown = "";

const link = (changes) => `#${new URLSearchParams({ ...state, page: 0, ...changes })}`;
const go = (changes) => (location.hash = link(changes));

async function ask(path, method = "GET", selection = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${path}?${new URLSearchParams({ ...state, ...selection })}`, { method, headers });
  if (response.status === 401) throw new Error("Open the address that dialogbroker serve printed: it has the token in it.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function listing(path, columns, whenEmpty, selection) {
  const { rows, has_more: hasMore } = await ask(path, "GET", selection);
  const page = Number(state.page ?? 0);
  const turn = (text, to, isPossible) => html("button", { disabled: !isPossible && "", click: () => go({ page: to }) }, text);
  const pager = html("div", { class: "pager" }, turn("Previous", page - 1, page > 0), turn("Next", page + 1, hasMore));
  return [table(columns, rows, whenEmpty), (page > 0 || hasMore) && pager];
}

function queueChoice(queues, preferred = queues[0]) {
  const queue = queues.some((it) => it.queue === state.queue) ? state.queue : preferred?.queue;
  return [queue, choice("Queue", queues.map((it) => it.queue), queue, (queue) => go({ queue }))];
}

const finding = ({ level, cause, fix }) =>
  html("div", { class: "finding" }, badge(level, level), html("span", {}, cause), fix && html("code", {}, fix));
const body = ["Body", (message) => message.body, "body"];
const lastPart = (name) => name?.replace(/^http:\/\/schemas.microsoft.com\/.*\//, "");

function action(verb, label, id) {
  const click = async () => {
    if (verb === "discard" && !confirm("Destroy this message for good?")) return;
    await ask(`${verb}/${id}`, "POST").then(refresh, (error) => alert(error.message));
  };
  return html("button", { click, "data-message": id }, label);
}

const pages = {
  async Overview({ queues, store, history }) {
    const findings = await ask("findings");
    const total = (column) => queues.reduce((sum, queue) => sum + queue[column], 0);
    const number = (title, column, show = count) => [title, (queue) => show(queue[column]), "number"];
    const columns = [
      ["Queue", ({ queue }) => html("a", { href: link({ show: "Messages", queue }) }, queue)],
      ["State", ({ enabled }) => (enabled ? badge("good", "on") : badge("error", "off"))],
      number("Ready", "ready"), number("In flight", "in_flight"), number("Delayed", "delayed"),
      number("Quarantined", "quarantined"), number("Size", "bytes", bytes), number("Oldest", "oldest_age", age),
      number("In / s", "arrival_rate"), number("Out / s", "receive_rate"), number("Readers", "readers"),
    ];
    const legend = html("span", {}, html("span", { class: "accent" }, "● arrived"), " ", html("span", { class: "good" }, "● received"));
    return [
      html("div", { class: "figures" },
        figure("Ready", count(total("ready"))),
        figure("Received / s", count(total("receive_rate"))),
        figure("Outbound", count(store.outbound)),
        figure("Quarantined", count(total("quarantined")), total("quarantined") ? "error" : ""),
        figure("Dead letters", count(store.dead_letters), store.dead_letters ? "warning" : ""),
        figure("Store", bytes(store.store_bytes))),
      html("div", { class: "pair" },
        card("Messages in queues", plot("Depth over time", history ?? [], [[1, "accent"]])),
        card(["Messages a second", legend], plot("Throughput over time", history ?? [], [[2, "accent"], [3, "good"]]))),
      card("Queues", table(columns, queues, "There are no queues yet.")),
      card("Findings", findings.length ? findings.map(finding) : html("p", { class: "good" }, "Nothing is wrong.")),
    ];
  },

  async Services() {
    const all = await ask("topology");
    const services = all.services.filter((it) => it.service_id >= FIRST_USER_ID);
    const usages = all.usages.filter((it) => it.service_id >= FIRST_USER_ID);
    const contracts = all.contracts.filter(({ service_contract_id: id }) => id >= FIRST_USER_ID || usages.some((it) => it.service_contract_id === id));
    const routes = all.routes.filter((it) => it.address !== "LOCAL");
    const far = routes.map((it) => [`far ${it.route_id}`, `${it.remote_service_name ?? "any other service"} (elsewhere)`]);
    const columns = [
      ["Contracts", "quiet", contracts.map((it) => [`contract ${it.service_contract_id}`, lastPart(it.name)])],
      ["Services", "accent", [...services.map((it) => [it.service_id, it.name]), ...far]],
      ["Queues and routes", "good", [
        ...all.queues.filter((it) => !it.is_ms_shipped).map((it) => [it.object_id, it.name]),
        ...routes.map((it) => [it.route_id, it.address]),
      ]],
    ];
    const edges = [
      ...usages.map((it) => [`contract ${it.service_contract_id}`, it.service_id]),
      ...services.map((it) => [it.service_id, it.service_queue_id]),
      ...routes.map((it) => [`far ${it.route_id}`, it.route_id]),
    ];
    return [card("Who accepts what, and where it goes", diagram(columns, edges))];
  },

  async Messages({ queues }) {
    const [queue, chooser] = queueChoice(queues);
    const columns = [
      ["Arrived (UTC)", (it) => time(it.enqueued_at), "id"], ["Status", (it) => it.status], ["Type", (it) => lastPart(it.message_type)],
      ["Dialog or key", (it) => it.dialog ?? it.key, "id"], ["Attempt", (it) => it.attempts, "number"], body,
    ];
    return [card(["Messages", chooser], queue == null ? "There are no queues yet." : await listing("messages", columns, "The queue is empty.", { queue }))];
  },

  async Dialogs() {
    const level = { ER: "error", DI: "warning" };
    const columns = [
      ["Handle", (it) => it.conversation_handle, "id"], ["State", (it) => badge(level[it.state] ?? "good", it.state_desc.toLowerCase())],
      ["Side", (it) => (it.is_initiator ? "initiator" : "target")], ["Far service", (it) => it.far_service],
      ["Sent", (it) => it.send_sequence, "number"], ["Arrived", (it) => it.receive_sequence, "number"], ["Priority", (it) => it.priority, "number"],
    ];
    return [card("Dialogs", await listing("dialogs", columns, "There are no open dialogs."))];
  },

  async Transmission() {
    const columns = [
      ["To", (it) => it.to_service_name], ["Dialog", (it) => it.conversation_handle ?? "posts", "id"],
      ["Messages", (it) => count(it.messages), "number"], ["Why they wait", (it) => it.transmission_status || "They are on their way."],
    ];
    return [card("Transmission queue", await listing("transmission", columns, "Nothing is waiting to be delivered."))];
  },

  async Failed({ queues }) {
    const [queue, chooser] = queueChoice(queues, queues.find((it) => it.quarantined) ?? queues[0]);
    const columns = [
      ["Failed (UTC)", (it) => time(it.failed_at), "id"], ["Service", (it) => it.service], ["Reason", (it) => it.reason, "body"], body,
      ["", (it) => [action("retry", "Retry", it.id), action("discard", "Discard", it.id)], "actions"],
    ];
    return [
      queue != null && card(["Quarantine", chooser], await listing("quarantined", columns, "Nothing is in quarantine.", { queue })),
      card("Dead letters", await listing("dead-letters", columns, "There are no dead letters.")),
    ];
  },
};

async function refresh() {
  const { token, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  state = rest;
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", link({}));
  }
  const [turn, name] = [++latest, Object.hasOwn(pages, state.show) ? state.show : "Overview"];
  try {
    const status = await ask("status");
    const main = html("main", {}, await pages[name](status));
    // Drawing the same thing again would only take away what is selected or scrolled.
    const drawn = location.hash + main.outerHTML + JSON.stringify(status.databases);
    if (turn !== latest) return;
    notice.hidden = true;
    if (drawn === shown) return;
    shown = drawn;
    const tab = (show) => html("a", { href: link({ show }), "aria-current": show === name && "page" }, show);
    const databases = choice("Database", status.databases.map((it) => it.name), status.database, (database) => go({ database }));
    document.querySelector("nav").replaceChildren(...Object.keys(pages).map(tab));
    document.querySelector("header select").replaceWith(databases);
    document.querySelector("main").replaceWith(main);
  } catch (error) {
    [notice.textContent, notice.hidden] = [error.message, false];
  }
}

addEventListener("hashchange", refresh);
setInterval(() => {
  // Two failed messages can look alike, so a button must not change under the pointer.
  const isInUse = document.activeElement?.tagName === "SELECT" || !getSelection().isCollapsed || document.querySelector("button:hover");
  if (!document.hidden && !isInUse) refresh();
}, REFRESH_MILLISECONDS);
refresh();
