import { basename } from "node:path";
import * as vscode from "vscode";
import type { Status } from "../../runtime/contracts/status";
import type { Folders } from "../folders";
import { Paging } from "./paging";
import type { Row, Tone } from "./row";

/** The editor redraws only after 200 ms without news, so a tree that is told more often would stand still. */
const UPDATE_MS = 400;
const REMIND_MS = 1000;

const ICONS: Record<Tone, [icon: string, colour?: string]> = {
  good: ["pass", "testing.iconPassed"],
  busy: ["loading~spin"],
  waiting: ["history", "testing.iconQueued"],
  warning: ["warning", "list.warningForeground"],
  bad: ["error", "testing.iconFailed"],
  figures: ["pulse"],
  group: ["list-flat"],
  machine: ["server"],
  note: ["info"],
  more: ["ellipsis"],
  off: ["circle-slash", "testing.iconSkipped"],
};

/** One tree of the sidebar. It redraws whenever the runtime pushes a change. */
export class Sidebar implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<Row[] | undefined>();
  readonly onDidChangeTreeData = this.#changed.event;

  readonly paging = new Paging();
  readonly view: vscode.TreeView<Row>;
  readonly #subscription: vscode.Disposable;
  #roots: Row[] = [];
  #places = new Map<string, { row: Row; parent: Row | undefined }>();
  #stateKind = "";
  #updatedMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #reminder: NodeJS.Timeout | undefined;

  constructor(
    private readonly folders: Folders,
    private readonly id: string,
    private readonly rowsOf: (status: Status, paging: Paging) => Row[],
  ) {
    this.view = vscode.window.createTreeView(id, { treeDataProvider: this });
    this.#subscription = vscode.Disposable.from(
      folders.onDidChange(() => this.#updateSoon()),
      this.view.onDidChangeVisibility(() => this.#updateSoon()),
    );
    this.#update();
  }

  /** Opens the view, at the row with this id if it has one, and returns that row. */
  async reveal(id?: string): Promise<Row | undefined> {
    // A deployment is on the page of its application.
    if (id !== undefined) this.paging.pinned = id.replace(/^deployment(.*)#[^#]*$/, "application$1");
    this.#update();
    if (id !== undefined && !this.#places.has(id)) this.setFilter("");
    const row = this.#places.get(id ?? "")?.row;
    // An application's trouble is told on the row of the deployment that has it.
    const culprit =
      (row?.subject.kind === "application" ? row.children?.find(({ tone }) => tone !== "good") : undefined) ?? row;
    const wasHidden = !this.view.visible;
    try {
      if (culprit) await this.view.reveal(culprit, { select: true, focus: true });
      else await vscode.commands.executeCommand(`${this.id}.focus`);
    } finally {
      // The editor drops the rows that an opening view has asked for if a reveal asks meanwhile, and then shows none.
      if (culprit && wasHidden) this.#redrawAll();
    }
    return culprit;
  }

  setFilter(text: string): void {
    this.paging.filter = text.trim();
    void vscode.commands.executeCommand("setContext", "troupe.isFiltered", this.paging.filter !== "");
    this.#update();
  }

  showMore(list: string): void {
    this.paging.extend(list);
    this.#update();
  }

  getChildren(row?: Row): Row[] {
    if (!row) clearTimeout(this.#reminder);
    return row ? [...(row.children ?? [])] : this.#roots;
  }

  getParent({ id }: Row): Row | undefined {
    return this.#places.get(id)?.parent;
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const { id, label, description, details, tone, context, target, command, isCollapsed, children } = row;
    const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
    const item = new vscode.TreeItem(label, children?.length ? (isCollapsed ? Collapsed : Expanded) : None);
    const [icon, colour] = tone ? ICONS[tone] : [];
    item.id = id;
    item.description = description;
    // A plain string, so that nothing in a name or a message can become a link.
    item.tooltip = [
      label,
      ...(target && !details.some((line) => line.includes(target)) ? [target] : []),
      ...details,
    ].join("\n");
    item.iconPath = icon ? new vscode.ThemeIcon(icon, colour ? new vscode.ThemeColor(colour) : undefined) : undefined;
    item.contextValue = context;
    if (command) item.command = { command, title: label, arguments: [row] };
    item.accessibilityInformation = { label: `${label}, ${description}` };
    return item;
  }

  dispose(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#reminder);
    for (const disposable of [this.#subscription, this.view, this.#changed]) disposable.dispose();
  }

  #updateSoon(): void {
    if (!this.view.visible || this.#timer) return;
    this.#timer = setTimeout(() => this.#update(), this.#updatedMs + UPDATE_MS - performance.now());
  }

  #update(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#updatedMs = performance.now();
    const { state, all, current } = this.folders;
    const notes = [
      all.length > 1 && current && basename(current.root),
      this.paging.filter && `"${this.paging.filter}"`,
    ];
    const description = notes.filter(Boolean).join(" · ");
    if (description !== (this.view.description ?? "")) this.view.description = description;
    const before = this.#places;
    const changed: Row[] = [];
    this.#places = new Map();
    // A row stays the same object for as long as it exists, which is how the editor can be told of it alone.
    const merge = (fresh: Row, parent: Row | undefined, isRedrawn: boolean): Row => {
      const old = before.get(fresh.id)?.row;
      const differs = old !== undefined && lookOf(old) !== lookOf(fresh);
      const row = Object.assign(old ?? fresh, fresh);
      if (differs && !isRedrawn) changed.push(row);
      this.#places.set(row.id, { row, parent });
      return Object.assign(row, { children: fresh.children?.map((child) => merge(child, row, isRedrawn || differs)) });
    };
    const fresh = state.kind === "connected" ? this.rowsOf(state.status, this.paging) : [];
    const haveRootsChanged = idsOf(fresh) !== idsOf(this.#roots);
    this.#roots = fresh.map((row) => merge(row, undefined, haveRootsChanged));
    if (state.kind !== this.#stateKind) {
      void vscode.commands.executeCommand("setContext", "troupe.state", state.kind);
      void vscode.commands.executeCommand("setContext", "troupe.isInUse", current?.client.workspace.isInUse);
    }
    this.#stateKind = state.kind;
    // While the editor redraws a row's children it has forgotten them, and a click on one of them would go astray.
    if (haveRootsChanged) this.#redrawAll();
    else if (changed.length > 0) this.#changed.fire(changed);
  }

  /** The editor misses news that comes while it first fills a view, so it is told until it has asked for the rows. */
  #redrawAll(): void {
    clearTimeout(this.#reminder);
    this.#reminder = setTimeout(() => this.view.visible && this.#redrawAll(), REMIND_MS);
    this.#changed.fire(undefined);
  }
}

function lookOf({ label, description, details, tone, context, target, children = [] }: Row): string {
  return JSON.stringify([label, description, details, tone, context, target, idsOf(children)]);
}

function idsOf(rows: readonly Row[]): string {
  return rows.map(({ id }) => id).join();
}
