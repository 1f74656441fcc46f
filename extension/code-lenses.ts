import * as vscode from "vscode";
import { count, shortened } from "../runtime/base/words";
import type { FoundExport } from "../runtime/code/find-exports";
import type { ActorInfo } from "../runtime/contracts/actors/status";
import { displayPath } from "../runtime/contracts/errors/stack";
import { hasFailed } from "../runtime/contracts/jobs/status";
import type { Status } from "../runtime/contracts/status";
import { formatTarget } from "../runtime/contracts/target";
import { conditionOf } from "../runtime/views/condition";
import { arrayNotes, groupJobs, type JobGroup } from "../runtime/views/jobs";
import { joinNotes } from "../runtime/views/notes";
import { rowId } from "../runtime/views/row-ids";
import { stateLabel } from "../runtime/views/states";
import { canDeploy, canRun } from "./commands/pick-export";
import type { ExportIndex } from "./export-index";
import { type Folders, realPathOf } from "./folders";
import { withoutIcons } from "./plain-text";
import { jobRow } from "./tree/job-rows";
import { bareRow, type Row } from "./tree/row";

const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const NOT_TARGETS = /[\\/]node_modules[\\/]|\.(d|test|spec)\.\w+$/;
const REFRESH_MS = 1000;

/** A lens's command, with the row that the command is given. */
interface Lens {
  readonly title: string;
  readonly command: string;
  readonly tooltip: string;
  readonly row: Row;
}

/** Shows, above each export of a workspace that uses Troupe, what can be done with it and what is running it. */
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
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration("troupe.codeLens")) this.#changed.fire();
      }),
      folders.onDidChange(() => {
        this.#timer ??= setTimeout(() => this.#refresh(), REFRESH_MS);
      }),
    ];
  }

  async provideCodeLenses({ uri }: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const monitor = this.folders.of(uri);
    const isWanted =
      vscode.workspace.getConfiguration("troupe", uri).get<boolean>("codeLens", true) && !NOT_TARGETS.test(uri.fsPath);
    if (!isWanted || !monitor?.client.workspace.isInUse) return [];
    const file = displayPath(realPathOf(uri.fsPath), monitor.root);
    const { root } = monitor;
    // There may be thousands of actors and jobs, so they are narrowed to this file once, and not for each export.
    const isOwn = ({ target }: { target: string }): boolean => target.startsWith(file);
    const status = monitor.status && {
      ...monitor.status,
      actors: monitor.status.actors.filter(isOwn),
      jobs: monitor.status.jobs.filter(isOwn),
    };
    const { exports } = await this.exports.of(uri.fsPath);
    return exports.flatMap((found) => {
      const target = formatTarget({ file, exportName: found.name });
      const range = new vscode.Range(found.line - 1, 0, found.line - 1, 0);
      const lenses = [...actionLenses(found, target), ...(status ? statusLenses(target, status) : [])];
      return lenses.map(
        ({ row, ...command }) => new vscode.CodeLens(range, { ...command, arguments: [{ ...row, root }] }),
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

function actionLenses(found: FoundExport, target: string): Lens[] {
  const row: Row = { ...bareRow(target, "export"), target };
  const actions = [
    found.kind === "class" && { title: "Register", command: "troupe.registerActor", tooltip: "Create a named actor" },
    canDeploy(found) && { title: "Deploy", command: "troupe.deploy", tooltip: "Serve it with replicas" },
    canRun(found) && { title: "Run", command: "troupe.runJob", tooltip: "Run it as a job" },
    canRun(found) && { title: "Debug", command: "troupe.debugRunJob", tooltip: "Run it as a job under the debugger" },
  ];
  return actions.flatMap((action) => (action ? { ...action, row } : []));
}

/** The actors and deployments that are made from the target, and its latest job or array. */
function statusLenses(target: string, { actors, applications, jobs }: Status): Lens[] {
  const lenses = actorLenses(actors.filter((actor) => actor.target === target));
  for (const application of applications) {
    for (const { name, status, replicas } of application.deployments.filter((each) => each.target === target)) {
      const text = joinNotes([`${application.name} ${stateLabel(status)}`, count(replicas.length, "replica")]);
      lenses.push(revealLens("rocket", text, rowId.deployment(application.name, name)));
    }
  }
  const latest = groupJobs(jobs.filter((job) => job.target === target)).at(-1);
  if (latest) lenses.push(jobLens(latest));
  return lenses;
}

/** Several actors share one lens, which leads to the first. */
function actorLenses(actors: readonly ActorInfo[]): Lens[] {
  const [first] = actors;
  if (!first) return [];
  const { state } = conditionOf(first.state, first);
  const text = actors.length > 1 ? count(actors.length, "actor") : `${first.name ?? "actor"} ${stateLabel(state)}`;
  return [revealLens("person", text, rowId.actor(first.id))];
}

function jobLens({ id, isArray, jobs }: JobGroup): Lens {
  if (isArray) return revealLens("run-all", joinNotes(arrayNotes(jobs)), rowId.array(id));
  const [job] = jobs;
  const text = `${id} ${stateLabel(job.state)}`;
  if (hasFailed(job.state)) {
    return { title: `$(error) ${text}`, command: "troupe.showReport", tooltip: "Show its report", row: jobRow(job) };
  }
  return revealLens("play", job.result ? `${text} → ${job.result}` : text, rowId.job(id));
}

function revealLens(icon: string, text: string, id: string): Lens {
  return {
    title: `$(${icon}) ${withoutIcons(shortened(text, 60))}`,
    command: "troupe.revealRow",
    tooltip: "Show it in the Troupe view",
    row: bareRow(id, "figures"),
  };
}
