import { basename } from "node:path";
import * as vscode from "vscode";
import { joinNotes } from "../../runtime/views/notes";
import { isPromptOpen } from "../commands/prompts/quick-input";
import type { FailureTracker } from "../failures/failure-tracker";
import type { Folders } from "../folders";
import { Paging } from "./paging";
import type { Row, RowIcon } from "./row";

/** The editor redraws only after 200 ms without news, so a tree that is told more often would stand still. */
const UPDATE_MS = 400;
const REMIND_MS = 1000;

/** The editor's name for each icon, and the theme colour to draw it in. */
const ICONS: Record<RowIcon, [name: string, colour?: string]> = {
  good: ["pass", "testing.iconPassed"],
  busy: ["loading~spin"],
  waiting: ["history", "testing.iconQueued"],
  warning: ["warning", "list.warningForeground"],
  bad: ["error", "testing.iconFailed"],
  figures: ["pulse"],
  group: ["list-flat"],
  machine: ["server"],
  note: ["info"],
  earlier: ["history"],
  more: ["ellipsis"],
  Applications: ["rocket"],
  Actors: ["organization"],
  Batchers: ["layers"],
  Pipelines: ["table"],
  Schedules: ["calendar"],
  Jobs: ["tasklist"],
  off: ["circle-slash", "testing.iconSkipped"],
};

/**
 * One tree of the sidebar, which follows the status that the runtime pushes.
 *
 * A row stays the same object for as long as its id exists: each update copies the new values into the old object. The
 * editor knows rows by identity, so this is what lets it redraw only the rows that changed. That matters because the
 * editor forgets a row's children while it redraws them, and a click on one of them would then go astray.
 */
export class Sidebar implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<Row[] | undefined>();
  readonly onDidChangeTreeData = this.#changed.event;

  readonly paging = new Paging();
  readonly view: vscode.TreeView<Row>;
  readonly #name: string;
  readonly #subscription: vscode.Disposable;
  #roots: Row[] = [];
  /** Every row of the tree, by its id. */
  #nodes = new Map<string, { row: Row; parent: Row | undefined }>();
  #updatedMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #reminder: NodeJS.Timeout | undefined;

  constructor(
    private readonly folders: Folders,
    failures: FailureTracker,
    private readonly id: string,
    private readonly rowsOf: (paging: Paging) => Row[],
  ) {
    this.view = vscode.window.createTreeView(id, { treeDataProvider: this });
    this.#name = this.view.title ?? "";
    this.#subscription = vscode.Disposable.from(
      failures.onDidChange(() => this.#updateSoon()),
      this.view.onDidChangeVisibility(() => this.#updateSoon()),
    );
    this.#update();
  }

  /** Opens the view, at the row with this id if there is one, and returns the row that was selected. */
  async reveal(id?: string): Promise<Row | undefined> {
    // A deployment is on the page of its application.
    if (id !== undefined) this.paging.pinned = id.replace(/^deployment(.*)#[^#]*$/, "application$1");
    this.#update();
    if (id !== undefined && !this.#nodes.has(id)) this.setFilter("");
    const row = this.#nodes.get(id ?? "")?.row;
    const culprit = row && culpritOf(row);
    const wasHidden = !this.view.visible;
    // A slow command may end when the user is answering the next one's prompt.
    const preserveFocus = isPromptOpen();
    try {
      if (culprit) await this.view.reveal(culprit, { select: true, focus: !preserveFocus });
      else await vscode.commands.executeCommand(`${this.id}.focus`, { preserveFocus });
    } finally {
      // A view that is just opening asks for its rows. If `reveal` asks at the same time, VS Code discards the answer to the
      // view's own request, and the tree stays empty until it is redrawn.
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
    return this.#nodes.get(id)?.parent;
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const { label, description, icon, context, subject, command = "troupe.openRow" } = row;
    const item = new vscode.TreeItem(row.shortLabel ?? label, collapsibleStateOf(row));
    item.id = itemIdOf(row);
    item.description = description;
    item.tooltip = tooltipOf(row);
    item.iconPath = icon && themeIcon(icon);
    item.contextValue = context;
    // A click on a row that only holds others folds or unfolds it.
    if (subject.kind !== "section") item.command = { command, title: label, arguments: [row] };
    item.accessibilityInformation = { label: `${label}, ${row.spokenDescription ?? description}` };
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
    const { all, current } = this.folders;
    const folderName = all.length > 1 && current && basename(current.root);
    const description = joinNotes([folderName, this.paging.filter && `"${this.paging.filter}"`]);
    // A description is not shown for a view that has the sidebar to itself, but a title is.
    const title = description || this.#name;
    if (title !== this.view.title) this.view.title = title;

    const fresh = this.rowsOf(this.paging).map((row) => this.#withHistory(row));
    const haveRootsChanged = idsOf(fresh) !== idsOf(this.#roots);
    const changed = this.#merge(fresh, haveRootsChanged);
    if (haveRootsChanged) this.#redrawAll();
    else if (changed.length > 0) this.#changed.fire(changed);
  }

  /**
   * The editor unfolds a row only when it first sees it, so a row that comes to want that gets a new id there. It then keeps
   * that id, because a menu that is open loses its row whenever the id changes.
   */
  #withHistory(fresh: Row): Row {
    const before = this.#nodes.get(fresh.id)?.row;
    const wantsUnfolding = collapsibleStateOf(fresh) === vscode.TreeItemCollapsibleState.Expanded;
    const children = fresh.children?.map((child) => this.#withHistory(child));
    return {
      ...fresh,
      hasBeenUnfolded: wantsUnfolding || before?.hasBeenUnfolded === true,
      ...(children && { children }),
    };
  }

  /** Copies fresh rows into the tree. Returns the rows that look different, leaving out those under another such row. */
  #merge(freshRoots: readonly Row[], isAllRedrawn: boolean): Row[] {
    const before = this.#nodes;
    const changed: Row[] = [];
    const merge = (fresh: Row, parent: Row | undefined, isRedrawn: boolean): Row => {
      const known = before.get(fresh.id)?.row;
      const old = known?.id === fresh.id ? known : undefined;
      const differs = old !== undefined && appearanceOf(old) !== appearanceOf(fresh);
      const row = Object.assign(old ?? fresh, fresh);
      if (differs && !isRedrawn) changed.push(row);
      for (const id of [row.id, ...(fresh.foldedIds ?? [])]) this.#nodes.set(id, { row, parent });
      const children = fresh.children?.map((child) => merge(child, row, isRedrawn || differs));
      return Object.assign(row, { children });
    };
    this.#nodes = new Map();
    this.#roots = freshRoots.map((row) => merge(row, undefined, isAllRedrawn));
    return changed;
  }

  /** The editor misses a change that comes while it first fills a view, so it is reminded until it asks for the rows. */
  #redrawAll(): void {
    clearTimeout(this.#reminder);
    this.#reminder = setTimeout(() => {
      if (this.view.visible) this.#redrawAll();
    }, REMIND_MS);
    this.#changed.fire(undefined);
  }
}

/** An application's trouble is told on the row of the deployment that has it. */
function culpritOf(row: Row): Row {
  if (row.subject.kind !== "application") return row;
  return row.children?.find(({ icon }) => icon !== "good") ?? row;
}

function collapsibleStateOf({ children, isCollapsed }: Row): vscode.TreeItemCollapsibleState {
  const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;
  if (!children?.length) return None;
  return isCollapsed ? Collapsed : Expanded;
}

function itemIdOf({ id, hasBeenUnfolded }: Row): string {
  return hasBeenUnfolded ? `${id} unfolded` : id;
}

/** The tooltip is a plain string and not Markdown, so that nothing in a name or a message can become a link. */
function tooltipOf({ label, target, details }: Row): string {
  const needsTarget = target && !details.some((line) => line.includes(target));
  return [label, ...(needsTarget ? [target] : []), ...details].join("\n");
}

function themeIcon(icon: RowIcon): vscode.ThemeIcon {
  const [name, colour] = ICONS[icon];
  return new vscode.ThemeIcon(name, colour ? new vscode.ThemeColor(colour) : undefined);
}

/** A text that changes whenever the editor has to draw the row again. */
function appearanceOf({ label, description, details, icon, context, target, children = [] }: Row): string {
  return JSON.stringify([label, description, details, icon, context, target, idsOf(children)]);
}

function idsOf(rows: readonly Row[]): string {
  return rows.map(itemIdOf).join();
}
