import { join } from "node:path";
import type { Page } from "playwright-core";
import type { Project } from "../support/project";
import { untilTolerant } from "../support/wait";
import { ARTIFACTS } from "./package";

/** A real VS Code window with the packaged extension installed, used as a person would use it. */
export class EditorWindow {
  #closing: Promise<void> | undefined;

  constructor(
    readonly page: Page,
    /** Gives the extension's own log in this window. */
    readonly log: () => string,
    private readonly end: () => Promise<void>,
  ) {}

  get statusBar() {
    return this.page.locator(".statusbar-item").filter({ hasText: "Troupe:" });
  }

  get sidebar() {
    return this.page.locator(".part.sidebar");
  }

  get quickInput() {
    return this.page.locator(".quick-input-widget");
  }

  async waitForStatus(text: RegExp) {
    await this.statusBar.filter({ hasText: text }).waitFor();
  }

  /** Runs a command from the palette. */
  async command(title: string) {
    await this.#fromPalette(`>${title}`, title);
  }

  async openFile(name: string) {
    await this.#fromPalette(name, name);
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
  }

  /** The labels in the picker. */
  async choices(title: string) {
    await this.quickInput.locator(".quick-input-title", { hasText: title }).waitFor();
    // An entry's second row is its detail.
    const labels = this.quickInput.locator(".quick-input-list-row:first-child .label-name");
    return (await labels.allInnerTexts()).map((text) => text.trim());
  }

  async pick(title: string, label: string) {
    await this.choices(title);
    await this.#item(label).click();
    // A pointer that rests on an entry of the next picker opens a hover, which covers the entry below.
    await this.page.mouse.move(0, 0);
  }

  /** Types into the input box with this prompt, without accepting. */
  async type(prompt: string | RegExp, text: string) {
    await this.quickInput.locator(".quick-input-message", { hasText: prompt }).waitFor();
    await this.quickInput.locator("input[type=text], input[type=password]").fill(text);
  }

  /** Answers the input box with this prompt; without a text, accepts what it offers. */
  async answer(prompt: string | RegExp, text?: string) {
    if (text === undefined) await this.quickInput.locator(".quick-input-message", { hasText: prompt }).waitFor();
    else await this.type(prompt, text);
    await this.page.keyboard.press("Enter");
  }

  row(text: string | RegExp) {
    return this.sidebar.getByRole("treeitem", { name: text });
  }

  selectedRow(text: string | RegExp) {
    return this.sidebar.getByRole("treeitem", { name: text, selected: true });
  }

  /** Clicks one of the icons on a row of the tree. */
  async rowAction(text: string | RegExp, action: string) {
    await this.#settled(text);
    await untilTolerant(async () => {
      await this.row(text).hover();
      await this.row(text).getByRole("button", { name: action }).click({ timeout: 2000 });
      return true;
    });
  }

  /** Picks from a row's context menu. */
  async rowMenu(text: string | RegExp, item: string | RegExp) {
    await this.#settled(text);
    await this.row(text).click({ button: "right" });
    await this.page.getByRole("menuitem", { name: item }).hover();
    await this.page.keyboard.press("Enter");
  }

  async toggleBreakpoint(file: string, line: number) {
    await this.openFile(file);
    await this.#fromPalette(`:${line}`, new RegExp(`go to line ${line}\\b`, "i"));
    await this.cursorAt(file, line);
    await this.command("Debug: Toggle Breakpoint");
  }

  /** The editor's own box with the message is no sign of it: that is left out when the file is slow to open. */
  async pausedOnError() {
    await this.page.locator(".debug-call-stack", { hasText: /Paused on (exception|promise rejection)/i }).waitFor();
  }

  /** Waits until the debugger shows this variable, with the cursor on this line. */
  async pausedAt(file: string, line: number, variable: RegExp) {
    await this.variable(variable).waitFor();
    await this.cursorAt(file, line);
  }

  /** A variable in the Debug view, by its name and value. */
  variable(text: RegExp) {
    return this.page.locator(".debug-variables").getByRole("treeitem", { name: text }).first();
  }

  async stopDebugging() {
    await this.page.keyboard.press("Shift+F5");
    await this.debuggingEnded();
  }

  async debuggingEnded() {
    await this.page.locator(".debug-toolbar").waitFor({ state: "hidden" });
  }

  async cursorAt(file: string, line: number) {
    await this.page.locator(".tab.active", { hasText: file }).first().waitFor();
    await this.page.locator(".statusbar-item", { hasText: `Ln ${line},` }).waitFor();
  }

  /** A line of the log in the Output panel. */
  outputLine(text: RegExp) {
    return this.page.locator(".part.panel .view-line", { hasText: text }).first();
  }

  /** The page inside the dashboard's tab. */
  get dashboard() {
    return this.page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
  }

  lens(text: string | RegExp) {
    return this.page.locator(".codelens-decoration a", { hasText: text });
  }

  async confirm(button: string) {
    await this.page.locator(".monaco-dialog-box").getByRole("button", { name: button, exact: true }).click();
  }

  notification(text: string | RegExp) {
    return this.page.locator(".notification-list-item", { hasText: text });
  }

  /** Reloads the window, and waits for the extension to be back. */
  async reload() {
    const loaded = this.page.waitForEvent("load");
    await this.command("Developer: Reload Window");
    await loaded;
    await this.statusBar.waitFor();
  }

  /** Shows the Troupe view. */
  async openSidebar() {
    await this.command("View: Show Troupe");
  }

  /** Drags the sidebar's edge. */
  async resizeSidebar(width: number) {
    const box = (await this.sidebar.boundingBox())!;
    await this.page.mouse.move(box.x + box.width, box.y + 300);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + width, box.y + 300, { steps: 3 });
    await this.page.mouse.up();
  }

  /** Waits until Troupe's icon in the activity bar shows this number, or none for 0. */
  async waitForBadge(amount: number) {
    const badge = this.page.locator('.activitybar .badge[aria-label^="Troupe"]').filter({ visible: true });
    if (amount === 0) await badge.waitFor({ state: "detached" });
    else await badge.getByText(String(amount), { exact: true }).waitFor();
  }

  /** The editor that shows this text. */
  editorWith(text: string | RegExp) {
    return this.page.locator(".part.editor .monaco-editor", { hasText: text });
  }

  /** Clicks a row's label. */
  async clickRow(text: string | RegExp) {
    await this.#settled(text);
    await this.row(text).locator(".label-name").click();
  }

  /** Clears what an earlier step may have left in the way. */
  async tidy() {
    await this.page.keyboard.press("Escape");
    await this.command("Notifications: Clear All Notifications");
  }

  async screenshot(name: string) {
    const path = join(ARTIFACTS, "screenshots", `${name.replace(/\W+/g, "-")}.png`);
    await this.page.screenshot({ path });
    return path;
  }

  close() {
    return (this.#closing ??= this.end());
  }

  /** Like a person, it waits for the rows to stop moving: the editor drops a click on a row that it is redrawing. */
  async #settled(text: string | RegExp) {
    const rows = () =>
      this.row(/^(?!Traffic|\d)/)
        .allTextContents()
        .then(String);
    await this.row(text).waitFor();
    await untilTolerant(async () => (await rows()) === (await this.page.waitForTimeout(600).then(rows)));
  }

  /** The palette closes whenever the editor moves the focus, as it does a moment after a debug session ends. */
  async #fromPalette(text: string, label: string | RegExp) {
    await untilTolerant(async () => {
      await this.page.keyboard.press("F1");
      await this.quickInput.locator("input[type=text]").fill(text, { timeout: 5000 });
      await this.#item(label).click({ timeout: 5000 });
      return true;
    });
  }

  #item(label: string | RegExp) {
    const name = this.page.locator(".label-name").getByText(label, { exact: true });
    return this.quickInput.locator(".quick-input-list-entry").filter({ has: name }).first();
  }
}

/** Replaces the folder's settings. */
export function configure(project: Project, settings: object) {
  project.write({ ".vscode/settings.json": JSON.stringify(settings) });
}
