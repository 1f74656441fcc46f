import * as vscode from "vscode";
import { firstLine, shortened } from "../runtime/base/words";
import { healthOf } from "../runtime/views/health";
import type { Folders } from "./folders";
import type { RuntimeState } from "./runtime-monitor";

const MAX_PROBLEMS_SHOWN = 5;

interface Look {
  readonly icon: string;
  readonly text: string;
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
    const look = lookOf(state);
    // Setting the same tooltip again would close it under the user's pointer.
    if (JSON.stringify(look) === this.#drawn) return;
    this.#drawn = JSON.stringify(look);

    const tooltip = new vscode.MarkdownString();
    for (const line of look.lines) tooltip.appendText(line).appendMarkdown("\n\n");
    const links = linksFor(state);
    tooltip.appendMarkdown(
      Object.entries(links)
        .map(([title, command]) => `[${title}](command:${command})`)
        .join(" · "),
    );
    tooltip.isTrusted = { enabledCommands: Object.values(links) };

    this.#item.text = `$(${look.icon}) Troupe: ${look.text}`;
    this.#item.tooltip = tooltip;
    this.#item.backgroundColor = look.background && new vscode.ThemeColor(`statusBarItem.${look.background}Background`);
    this.#item.show();
  }
}

function lookOf(state: RuntimeState): Look {
  switch (state.kind) {
    case "starting":
      return { icon: "loading~spin", text: "starting", lines: ["The runtime is starting."] };
    case "disconnected":
      return { icon: "debug-disconnect", text: "disconnected", lines: [state.reason], background: "error" };
    case "untrusted":
      return { icon: "shield", text: "stopped", lines: ["Troupe runs no code until you trust this folder."] };
    case "connected":
      break;
    default:
      return {
        icon: "circle-slash",
        text: "stopped",
        lines: ["The runtime is not running. Any Troupe command starts it."],
      };
  }
  const { pid, version, node } = state.status.runtime;
  const runtime = `Runtime ${version}, process ${pid}, on Node ${node.version} (${node.path})`;
  const health = healthOf(state.status);
  if (health.kind === "healthy") {
    return { icon: "pass", text: health.counts ? `healthy · ${health.counts}` : "healthy", lines: [runtime] };
  }
  const lines = [
    ...health.problems.slice(0, MAX_PROBLEMS_SHOWN).map(({ text }) => shortened(firstLine(text), 300)),
    runtime,
  ];
  return health.kind === "updating"
    ? { icon: "sync~spin", text: "updating", lines }
    : { icon: "warning", text: "unhealthy", lines, background: "warning" };
}

function linksFor({ kind }: RuntimeState): Record<string, string> {
  if (kind === "untrusted") return { "Manage Trust": "workbench.trust.manage" };
  if (kind === "connected") {
    return {
      Dashboard: "troupe.openDashboard",
      Logs: "troupe.showLogs",
      Restart: "troupe.restartRuntime",
      Stop: "troupe.stopRuntime",
    };
  }
  if (kind === "disconnected") return { Restart: "troupe.restartRuntime" };
  return kind === "stopped" ? { Start: "troupe.startRuntime" } : {};
}
