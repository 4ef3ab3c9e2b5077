// A file's first rows, and which of its columns is which. The server reads the file.

import { fill, html } from "./dom.js";
import { unchanged } from "./drop.js";
import { renderEncodingList } from "./encodings.js";
import { counted } from "./format.js";
import { problemView } from "./problems.js";

/** Fires `change` when a file has been read, or has failed to be, and when another column is picked. */
export class ColumnPicker extends EventTarget {
  element = html("div.column-picker.stack");
  /** The reply of `/files/preview`, while there is one. */
  preview;
  #api;
  #roles;
  #settings;
  #file;
  #reading = {};
  #picked = {};
  #looking;
  /** The lines that are not valid UTF-8, if the server has rejected the file for them. */
  #excerpts;

  /** `roles` has a field's label for each role, like `{context: "Texts"}`. Those in `optional` may have no column. */
  constructor(api, roles, { optional = [], labels = false } = {}) {
    super();
    this.#api = api;
    this.#roles = roles;
    this.#settings = { optional, labels };
  }

  /** The query options that make the server read the file as it is shown. */
  get options() {
    const columns = Object.entries(this.#picked).map(([role, name]) => [`${role}_column`, name]);
    const sheet = this.preview?.sheet;
    return Object.fromEntries([...columns, ["sheet", sheet], ["encoding", this.#reading.encoding]].filter(([, value]) => value));
  }

  /** The picked column's `name`, `examples` and, if they are few, its `values` with their counts. */
  column(role) {
    return this.preview?.columns.find(({ name }) => name === this.#picked[role]);
  }

  /** `preferred` names a column for some roles, to be picked if the file has it. */
  show(file, preferred = {}) {
    [this.#file, this.#excerpts] = [file, undefined];
    return this.#read({}, preferred);
  }

  /** Offers other roles for the same file. */
  setRoles(roles, optional = this.#settings.optional) {
    [this.#roles, this.#settings.optional] = [roles, optional];
    if (this.preview) this.#draw(this.#picked);
  }

  /** Picks these columns where the file has them. An empty name picks none. */
  prefer(columns) {
    if (!this.preview) return;
    const known = Object.entries(columns).filter(([, name]) => !name || this.preview.columns.some((one) => one.name === name));
    this.#draw({ ...this.#picked, ...Object.fromEntries(known) });
    this.dispatchEvent(new Event("change"));
  }

  async #read(reading, preferred = Object.fromEntries(Object.entries(this.#picked).filter(([, name]) => name))) {
    this.#looking?.abort();
    const { signal } = (this.#looking = new AbortController());
    [this.#reading, this.preview, this.#picked] = [reading, undefined, {}];
    fill(this.element, html("p.quiet", { role: "status" }, "Reading the file…"));
    try {
      const query = new URLSearchParams({ ...reading, labels: this.#settings.labels });
      this.preview = await this.#api.send("POST", `files/preview?${query}`, { body: await unchanged(this.#file), signal });
      this.#draw(preferred);
    } catch (problem) {
      if (signal.aborted) return;
      this.#excerpts ??= problem.excerpts;
      fill(this.element, problemView(problem, () => this.#read(reading, preferred)), this.#renderEncodings());
    }
    this.dispatchEvent(new Event("change"));
  }

  #draw(preferred) {
    const { columns, roles, rows, sheet, sheets } = this.preview;
    const names = columns.map(({ name }) => name);
    const likeliest = (role) => [preferred[role], roles[role]].find((name) => name === "" || names.includes(name)) ?? "";
    this.#picked = Object.fromEntries(Object.keys(this.#roles).map((role) => [role, likeliest(role)]));
    const rowsView = html("div.preview", { tabindex: 0, role: "region", "aria-label": "The first rows" }, this.#table());
    const fields = Object.entries(this.#roles).map(([role, label]) => {
      const none = this.#settings.optional.includes(role) ? "No column" : !this.#picked[role] && "Choose a column";
      return menu(label, names, this.#picked[role], none, (name) => {
        this.#picked[role] = name;
        fill(rowsView, this.#table());
        this.dispatchEvent(new Event("change"));
      });
    });
    fill(
      this.element,
      html("div.pair", sheets.length > 1 && menu("Sheet", sheets, sheet, false, (other) => this.#read({ sheet: other })), fields),
      rowsView,
      html("p.footnote", `${counted(rows, "row")} in all.`),
      this.#excerpts && html("details", html("summary", `Read as ${this.#reading.encoding}. Letters look wrong?`), this.#renderEncodings()),
    );
    const start = rowsView.querySelector(".picked")?.offsetLeft;
    if (start > rowsView.clientWidth / 2) rowsView.scrollLeft = start;
  }

  #table() {
    const { columns } = this.preview;
    const cell = (tag, { name }, text) => html(Object.values(this.#picked).includes(name) ? `${tag}.picked` : tag, html("div", { dir: "auto" }, text));
    return html(
      "table",
      html("thead", html("tr", columns.map((column) => cell("th", column, column.name)))),
      html("tbody", columns[0].examples.map((_, row) => html("tr", columns.map((column) => cell("td", column, column.examples[row]))))),
    );
  }

  #renderEncodings() {
    return this.#excerpts && renderEncodingList(this.#excerpts, this.#reading.encoding, (encoding) => this.#read({ encoding }));
  }
}

/** `none` is what to call the empty choice, if there is one. */
function menu(label, values, chosen, none, action) {
  const select = html("select", none && html("option", { value: "" }, none), values.map((value) => html("option", { value }, value)));
  select.value = chosen;
  select.addEventListener("change", () => action(select.value));
  return html("label", label, select);
}
