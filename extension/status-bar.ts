import { basename } from "node:path";
import * as vscode from "vscode";
import { count, shortened } from "../runtime/base/words";
import type { Status } from "../runtime/contracts/status";
import { causeOf } from "../runtime/views/cause";
import { countsOf, judge } from "../runtime/views/health";
import { applicable, headlineOf, joinNotes } from "../runtime/views/notes";
import { describeProcess } from "../runtime/views/runtime";
import type { FailureList } from "./failures/failure-list";
import type { FailureTracker } from "./failures/failure-tracker";
import type { Folders } from "./folders";
import { withoutIcons } from "./plain-text";
import type { RuntimeMonitor, RuntimeState } from "./runtime-monitor";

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

  constructor(
    private readonly folders: Folders,
    private readonly failures: FailureTracker,
  ) {
    this.#item.name = "Troupe";
    this.#item.command = "troupe.showStatus";
    this.#subscription = failures.onDidChange(() => this.#draw());
    this.#draw();
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#item.dispose();
  }

  #draw(): void {
    const { state, current } = this.folders;
    if (state.kind === "noFolder") return this.#item.hide();
    const appearance = withOtherFolders(
      appearanceOf(state, this.failures.of(current)),
      this.failures.othersInTrouble(),
    );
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

    this.#item.text = `$(${icon}) Troupe: ${withoutIcons(text)}`;
    this.#item.tooltip = tooltip;
    this.#item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    this.#item.show();
  }
}

function appearanceOf(state: RuntimeState, failures: FailureList): Appearance {
  switch (state.kind) {
    case "starting":
      return { icon: "loading~spin", text: "starting", lines: ["The runtime is starting."] };
    case "disconnected":
      return { icon: "debug-disconnect", text: "disconnected", lines: [state.reason], background: "error" };
    case "untrusted":
      return { icon: "shield", text: "stopped", lines: ["Troupe runs no code until you trust this folder."] };
    case "connected":
      return healthAppearance(state.status, failures);
    default:
      return {
        icon: "circle-slash",
        text: "stopped",
        lines: ["The runtime is not running. Any Troupe command starts it."],
      };
  }
}

function healthAppearance(status: Status, failures: FailureList): Appearance {
  const verdict = judge(status);
  const cautions = verdict.cautions.filter(({ isFailure }) => !isFailure);
  const sentences = [
    ...failures.open
      .slice(0, MAX_PROBLEMS_SHOWN)
      .map(({ title, cause }) => applicable([title, causeOf(cause)]).join(": ")),
    ...(verdict.state === "UPDATING" ? verdict.problems : []).map(headlineOf),
    ...cautions.map(headlineOf),
  ];
  const runtime = `Runtime ${status.runtime.version}, ${describeProcess(status.runtime)}`;
  const lines = [...sentences.slice(0, MAX_PROBLEMS_SHOWN).map((each) => shortened(each, MAX_PROBLEM_LENGTH)), runtime];

  if (verdict.state === "UNHEALTHY") return { icon: "warning", text: "unhealthy", lines, background: "warning" };
  // What is left are actors that were refused at their first start. Nothing depends on them, but they are in the tree.
  const dead = failures.open.filter(({ isOngoing }) => isOngoing).length;
  if (dead > 0) return { icon: "warning", text: joinNotes([count(dead, "dead actor"), countsOf(status)]), lines };
  if (verdict.state === "UPDATING") return { icon: "sync~spin", text: "updating", lines };
  const note = failures.openCount > 0 ? count(failures.openCount, "new failure") : cautions[0]?.note;
  return { icon: note ? "warning" : "pass", text: joinNotes(["healthy", countsOf(status), note]), lines };
}

/** The item is about the current folder, but must not look as if all were well while another is in trouble. */
function withOtherFolders(appearance: Appearance, others: readonly RuntimeMonitor[]): Appearance {
  if (others.length === 0) return appearance;
  const names = others.map(({ root }) => basename(root)).join(", ");
  const icon = appearance.icon === "pass" ? "warning" : appearance.icon;
  return { ...appearance, icon, text: joinNotes([appearance.text, `failure in ${names}`]) };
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
