import * as vscode from "vscode";
import { count, shortened } from "../runtime/base/words";
import type { FoundExport } from "../runtime/code/find-exports";
import { NOT_A_TARGET } from "../runtime/code/project-sources";
import type { ActorInfo } from "../runtime/contracts/actors/status";
import type { ApplicationInfo, DeploymentSummary } from "../runtime/contracts/deployments/status";
import { displayPath } from "../runtime/contracts/errors/stack";
import { hasFailed } from "../runtime/contracts/jobs/status";
import type { Status } from "../runtime/contracts/status";
import { formatTarget } from "../runtime/contracts/target";
import { actorLabel } from "../runtime/views/actors";
import { outdatedActorCautions } from "../runtime/views/cautions";
import { conditionOf } from "../runtime/views/condition";
import { replicaNotes } from "../runtime/views/deployments";
import { arrayNotes, type JobGroup, latestSubmission, nestDebugRuns } from "../runtime/views/jobs";
import { applicable, joinNotes } from "../runtime/views/notes";
import { rowId } from "../runtime/views/row-ids";
import { isTrouble, stateLabel } from "../runtime/views/states";
import { canDeploy, canRun } from "./commands/prompts/pick-export";
import { realPathOf } from "./editor-uri";
import type { ExportIndex } from "./export-index";
import type { Folders } from "./folders";
import { withoutIcons } from "./plain-text";
import { actorRow } from "./tree/actor-rows";
import { jobRow } from "./tree/job-rows";
import { bareRow, type Row } from "./tree/row";

const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const IN_PACKAGE = /[\\/]node_modules[\\/]/;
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
  /** While a file has a syntax error, its lenses stay where they were, since they say that older code is running. */
  readonly #lastParsed = new WeakMap<vscode.TextDocument, readonly FoundExport[]>();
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

  async provideCodeLenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const { uri } = document;
    const monitor = this.folders.of(uri);
    if (IN_PACKAGE.test(uri.fsPath) || NOT_A_TARGET.test(uri.fsPath)) return [];
    const isWanted = vscode.workspace.getConfiguration("troupe", uri).get<boolean>("codeLens", true);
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
    const parsed = await this.exports.of(uri.fsPath);
    if (!parsed.syntaxError) this.#lastParsed.set(document, parsed.exports);
    const exports = this.#lastParsed.get(document) ?? [];
    return exports.flatMap((found) => {
      const target = formatTarget({ file, exportName: found.name });
      const range = new vscode.Range(found.line - 1, 0, found.line - 1, 0);
      const targets = found.server?.names.map((exportName) => formatTarget({ file, exportName })) ?? [target];
      const running = status ? targets.flatMap((each) => statusLenses(each, status)) : [];
      const lenses = [...actionLenses(found, target), ...running];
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
  const row: Row = { ...bareRow(target, { kind: "export" }), target };
  const actions = [
    found.kind === "class" && { title: "Register", command: "troupe.registerActor", tooltip: "Create a named actor" },
    canDeploy(found) && { title: "Deploy", command: "troupe.deploy", tooltip: "Serve it with replicas" },
    canRun(found) && { title: "Run", command: "troupe.runJob", tooltip: "Run it as a job" },
    canRun(found) && { title: "Debug", command: "troupe.debugRunJob", tooltip: "Run it as a job under the debugger" },
  ];
  return actions.flatMap((action) => (action ? { ...action, row } : []));
}

/** The actors and deployments that are made from the target, and its latest job or array, which a debug run of that does not replace. */
function statusLenses(target: string, { actors, applications, jobs }: Status): Lens[] {
  const lenses = actorLenses(actors.filter((actor) => actor.target === target));
  for (const application of applications) {
    const deployments = application.deployments.filter((each) => each.target === target);
    lenses.push(...deployments.flatMap((deployment) => deploymentLenses(application, deployment)));
  }
  const latest = latestSubmission(nestDebugRuns(jobs.filter((job) => job.target === target)).jobs);
  if (latest) lenses.push(jobLens(latest));
  return lenses;
}

function deploymentLenses(application: ApplicationInfo, deployment: DeploymentSummary): Lens[] {
  const { state } = conditionOf(deployment.status, deployment);
  const text = joinNotes([`${application.name} ${stateLabel(state)}`, replicaNotes(deployment)]);
  const id = rowId.deployment(application.name, deployment.name);
  const row = bareRow(id, { kind: "deployment", application, deployment });
  const lens = isTrouble(state) ? failureLens(text, row) : revealLens("rocket", text, id);
  return deployment.isOutdated ? [lens, outdatedLens("Redeploy", "troupe.redeploy", row)] : [lens];
}

/** Several actors share one lens, which leads to the first that is in trouble, or else to the first. */
function actorLenses(actors: readonly ActorInfo[]): Lens[] {
  const troubled = actors.find((actor) => isTrouble(conditionOf(actor.state, actor).state));
  const shown = troubled ?? actors[0];
  if (!shown) return [];
  const own = `${shown.name ?? "actor"} ${stateLabel(conditionOf(shown.state, shown).state)}`;
  const all = actors.length > 1 && count(actors.length, "actor");
  const lens = troubled
    ? failureLens(joinNotes([own, all]), actorRow(troubled))
    : revealLens("person", all || own, rowId.actor(shown.id));
  const outdated = actors.find((actor) => outdatedActorCautions(actor).length > 0);
  if (!outdated) return [lens];
  return [lens, outdatedLens(`Reload ${actorLabel(outdated)}`, "troupe.reloadActor", actorRow(outdated))];
}

function jobLens({ id, isArray, jobs }: JobGroup): Lens {
  if (isArray) return revealLens("run-all", joinNotes(arrayNotes(jobs)), rowId.array(id));
  const [job] = jobs;
  const marks = applicable([job.isDebugRun && "debug run", job.attempt > 1 && `attempt ${job.attempt}`]);
  const text = `${id}${marks.length > 0 ? ` (${marks.join(", ")})` : ""} ${stateLabel(job.state)}`;
  if (hasFailed(job.state)) return failureLens(text, jobRow(job));
  return revealLens("play", job.result ? `${text} → ${job.result}` : text, rowId.job(id));
}

function failureLens(text: string, row: Row): Lens {
  return { title: lensTitle("error", text), command: "troupe.openRow", tooltip: "Show why", row };
}

function outdatedLens(action: string, command: string, row: Row): Lens {
  const tooltip = "What runs is the code from before an edit";
  return { title: lensTitle("refresh", `outdated: ${action}`), command, tooltip, row };
}

function lensTitle(icon: string, text: string): string {
  return `$(${icon}) ${withoutIcons(shortened(text, 60))}`;
}

function revealLens(icon: string, text: string, id: string): Lens {
  return {
    title: lensTitle(icon, text),
    command: "troupe.revealRow",
    tooltip: "Show it in the Troupe view",
    row: bareRow(id, { kind: "export" }),
  };
}
