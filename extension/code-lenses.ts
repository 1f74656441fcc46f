import * as vscode from "vscode";
import { count, shortened } from "../runtime/base/words";
import type { FoundExport } from "../runtime/code/find-exports";
import { displayPath } from "../runtime/contracts/errors/stack";
import { hasFailed } from "../runtime/contracts/jobs/status";
import type { Status } from "../runtime/contracts/status";
import { formatTarget } from "../runtime/contracts/target";
import { arrayNotes, groupJobs } from "../runtime/views/jobs";
import { canDeploy, canRun } from "./commands/pick-export";
import type { ExportIndex } from "./export-index";
import { type Folders, realPathOf } from "./folders";
import { withoutIcons } from "./plain-text";
import { jobRow } from "./tree/job-rows";
import { bareRow, type Row } from "./tree/row";

const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const NOT_TARGETS = /[\\/]node_modules[\\/]|\.(d|test|spec)\.\w+$/;
const REFRESH_MS = 1000;

/** Above each export of a workspace that uses Troupe: what can be done with it, and what is running it. */
export class CodeLenses implements vscode.CodeLensProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.#changed.event;
  readonly #subscriptions: vscode.Disposable[];
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly folders: Folders,
    private readonly exports: ExportIndex,
  ) {
    this.#subscriptions = [
      this.#changed,
      vscode.languages.registerCodeLensProvider(
        LANGUAGES.map((language) => ({ language, scheme: "file" })),
        this,
      ),
      vscode.workspace.onDidChangeConfiguration(
        (event) => event.affectsConfiguration("troupe.codeLens") && this.#changed.fire(),
      ),
      folders.onDidChange(() => (this.#timer ??= setTimeout(() => this.#refresh(), REFRESH_MS))),
    ];
  }

  async provideCodeLenses({ uri }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const monitor = this.folders.of(uri);
    const isWanted =
      vscode.workspace.getConfiguration("troupe", uri).get<boolean>("codeLens", true) && !NOT_TARGETS.test(uri.fsPath);
    if (!isWanted || !monitor?.client.workspace.isInUse) return [];
    const file = displayPath(realPathOf(uri.fsPath), monitor.root);
    const { root } = monitor;
    // One pass leaves what concerns this file, however many exports it has.
    const isOwn = ({ target }: { target: string }): boolean => target.startsWith(file);
    const status = monitor.status && {
      ...monitor.status,
      actors: monitor.status.actors.filter(isOwn),
      jobs: monitor.status.jobs.filter(isOwn),
    };
    return (await this.exports.of(uri.fsPath)).exports.flatMap((found) => {
      const target = formatTarget({ file, exportName: found.name });
      const range = new vscode.Range(found.line - 1, 0, found.line - 1, 0);
      return [...actionsFor(found, target), ...(status ? statusOf(target, status) : [])].map(
        (command) =>
          new vscode.CodeLens(range, { ...command, arguments: [{ ...(command.arguments?.[0] as Row), root }] }),
      );
    });
  }

  dispose(): void {
    clearTimeout(this.#timer);
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  #refresh(): void {
    this.#timer = undefined;
    this.#changed.fire();
  }
}

function actionsFor(found: FoundExport, target: string): vscode.Command[] {
  const row: Row = { ...bareRow(target, "export"), target };
  const actions = [
    found.kind === "class" && { title: "Register", command: "troupe.registerActor", tooltip: "Create a named actor" },
    canDeploy(found) && { title: "Deploy", command: "troupe.deploy", tooltip: "Serve it with replicas" },
    canRun(found) && { title: "Run", command: "troupe.runJob", tooltip: "Run it as a job" },
    canRun(found) && { title: "Debug", command: "troupe.debugRunJob", tooltip: "Run it as a job under the debugger" },
  ];
  return actions.flatMap((action) => (action ? { ...action, arguments: [row] } : []));
}

function statusOf(target: string, { actors, applications, jobs }: Status): vscode.Command[] {
  const reveal = (icon: string, text: string, id: string): vscode.Command => ({
    title: `$(${icon}) ${withoutIcons(shortened(text, 60))}`,
    command: "troupe.revealRow",
    arguments: [bareRow(id, "figures")],
    tooltip: "Show it in the Troupe view",
  });
  const words = (state: string): string => state.toLowerCase().replaceAll("_", " ");

  const own = actors.filter((actor) => actor.target === target);
  const [actor] = own;
  const actorText =
    own.length > 1 ? count(own.length, "actor") : `${actor?.name ?? "actor"} ${words(actor?.state ?? "")}`;
  const deployments = applications.flatMap(({ name: application, deployments: all }) =>
    all
      .filter((deployment) => deployment.target === target)
      .map(({ name, status, replicas }) =>
        reveal(
          "rocket",
          `${application} ${words(status)} · ${count(replicas.length, "replica")}`,
          `deployment/${application}#${name}`,
        ),
      ),
  );
  const latest = groupJobs(jobs.filter((job) => job.target === target)).at(-1);
  const job = latest?.isArray ? undefined : latest?.jobs[0];
  return [
    ...(actor ? [reveal("person", actorText, `actor/${actor.id}`)] : []),
    ...deployments,
    ...(latest?.isArray ? [reveal("run-all", arrayNotes(latest.jobs).join(" · "), `array/${latest.id}`)] : []),
    ...(job && hasFailed(job.state)
      ? [
          {
            title: `$(error) ${job.id} ${words(job.state)}`,
            command: "troupe.showReport",
            arguments: [jobRow(job)],
            tooltip: "Show its report",
          },
        ]
      : []),
    ...(job && !hasFailed(job.state)
      ? [reveal("play", `${job.id} ${words(job.state)}${job.result && ` → ${job.result}`}`, `job/${job.id}`)]
      : []),
  ];
}
