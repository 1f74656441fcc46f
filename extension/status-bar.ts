import * as vscode from "vscode";
import { shortened } from "../runtime/base/words";
import type { Status } from "../runtime/contracts/status";
import { countsOf, judge } from "../runtime/views/health";
import { headlineOf, joinNotes } from "../runtime/views/notes";
import { describeProcess } from "../runtime/views/runtime";
import type { Folders } from "./folders";
import type { RuntimeState } from "./runtime-monitor";

const MAX_PROBLEMS_SHOWN = 5;
const MAX_PROBLEM_LENGTH = 300;

interface Appearance {
  readonly icon: string;
  readonly text: string;
  /** The tooltip's paragraphs. */
  readonly lines: readonly string[];
  readonly background?: "warning" | "error";
}

/** One item that says how everything is doing. A click leads to whatever is wrong. */
export class StatusBar implements vscode.Disposable {
  readonly #item = vscode.window.createStatusBarItem("troupe.status", vscode.StatusBarAlignment.Left);
  readonly #subscription: vscode.Disposable;
  #drawn = "";

  constructor(folders: Folders) {
    this.#item.name = "Troupe";
    this.#item.command = "troupe.showStatus";
    this.#subscription = folders.onDidChange((state) => this.#draw(state));
    this.#draw(folders.state);
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#item.dispose();
  }

  #draw(state: RuntimeState): void {
    if (state.kind === "noFolder") return this.#item.hide();
    const appearance = appearanceOf(state);
    // Setting the same tooltip again would close it under the user's pointer.
    if (JSON.stringify(appearance) === this.#drawn) return;
    this.#drawn = JSON.stringify(appearance);
    const { icon, text, lines, background } = appearance;

    const tooltip = new vscode.MarkdownString();
    for (const line of lines) tooltip.appendText(line).appendMarkdown("\n\n");
    const links = linksFor(state);
    const markdownLinks = Object.entries(links).map(([title, command]) => `[${title}](command:${command})`);
    tooltip.appendMarkdown(joinNotes(markdownLinks));
    tooltip.isTrusted = { enabledCommands: Object.values(links) };

    this.#item.text = `$(${icon}) Troupe: ${text}`;
    this.#item.tooltip = tooltip;
    this.#item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    this.#item.show();
  }
}

function appearanceOf(state: RuntimeState): Appearance {
  switch (state.kind) {
    case "starting":
      return { icon: "loading~spin", text: "starting", lines: ["The runtime is starting."] };
    case "disconnected":
      return { icon: "debug-disconnect", text: "disconnected", lines: [state.reason], background: "error" };
    case "untrusted":
      return { icon: "shield", text: "stopped", lines: ["Troupe runs no code until you trust this folder."] };
    case "connected":
      return healthAppearance(state.status);
    default:
      return {
        icon: "circle-slash",
        text: "stopped",
        lines: ["The runtime is not running. Any Troupe command starts it."],
      };
  }
}

function healthAppearance(status: Status): Appearance {
  const runtime = `Runtime ${status.runtime.version}, ${describeProcess(status.runtime)}`;
  const { state, problems, cautions } = judge(status);
  const shown = [...problems, ...cautions].slice(0, MAX_PROBLEMS_SHOWN);
  const lines = [...shown.map((each) => shortened(headlineOf(each), MAX_PROBLEM_LENGTH)), runtime];
  switch (state) {
    case "HEALTHY":
      return { icon: "pass", text: joinNotes(["healthy", countsOf(status)]), lines };
    case "NEEDS_ATTENTION":
      return { icon: "warning", text: joinNotes(["healthy", countsOf(status), cautions[0]?.note]), lines };
    case "UPDATING":
      return { icon: "sync~spin", text: "updating", lines };
    case "UNHEALTHY":
      return { icon: "warning", text: "unhealthy", lines, background: "warning" };
  }
}

/** The commands that the tooltip offers, by title. */
function linksFor(state: RuntimeState): Record<string, string> {
  const { kind } = state;
  if (kind === "untrusted") return { "Manage Trust": "workbench.trust.manage" };
  if (kind === "connected") {
    return {
      Dashboard: "troupe.openDashboard",
      Logs: "troupe.showLogs",
      Restart: "troupe.restartRuntime",
      Stop: "troupe.stopRuntime",
    };
  }
  if (kind === "disconnected" && !state.isFrozen) return { Restart: "troupe.restartRuntime" };
  return kind === "stopped" ? { Start: "troupe.startRuntime" } : {};
}
