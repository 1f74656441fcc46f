// The one rule for what counts as healthy. `troupe status`, `doctor`, `deploy`, the tree and the status bar all ask here.
import { count } from "../base/words";
import type { ActorInfo } from "../contracts/actors/status";
import type { BatcherInfo } from "../contracts/batchers/status";
import type { ApplicationInfo } from "../contracts/deployments/status";
import type { Explanation } from "../contracts/errors/errors";
import { explain } from "../contracts/errors/explanation";
import type { ScheduleInfo } from "../contracts/schedules/status";
import type { Health, RuntimeInfo, Status } from "../contracts/status";
import { actorLabel } from "./actors";
import { type Caution, cautionsOf } from "./cautions";
import { applicationCondition, type Condition, conditionOf } from "./condition";
import { headlineOf } from "./notes";
import { rowId } from "./row-ids";
import { scheduleCondition } from "./schedules";
import { isTrouble, type ShownState, toneOf } from "./states";

/** Something that cannot do its work now. Its message is a sentence that names the thing and its state. */
export interface Problem extends Explanation {
  /** The id of the thing's row in the tree. The runtime itself has no row. */
  readonly row: string | undefined;
  readonly state: ShownState;
}

export interface Verdict {
  readonly state: Health["state"];
  /** While anything has gone wrong, the things that are only updating are left out. */
  readonly problems: readonly Problem[];
  readonly cautions: readonly Caution[];
}

/** The parts of the status that health depends on. A failed job or pipeline is a result, and not ill health. */
export type Judged = Pick<Status, "runtime" | "applications" | "actors" | "batchers" | "schedules">;

export function judge(status: Judged): Verdict {
  const cautions = cautionsOf(status);
  const problems = problemsOf(status);
  const troubles = problems.filter(({ state }) => isTrouble(state));
  if (troubles.length > 0) return { state: "UNHEALTHY", problems: troubles, cautions };
  if (problems.length > 0) return { state: "UPDATING", problems, cautions };
  return { state: cautions.length > 0 ? "NEEDS_ATTENTION" : "HEALTHY", problems, cautions };
}

/** The verdict as the status carries it. */
export function healthOf(status: Judged): Health {
  const { state, problems, cautions } = judge(status);
  return { state, messages: [...problems, ...cautions].map(headlineOf) };
}

/** "1 app, 2 actors". */
export function countsOf({ applications, actors, batchers, schedules, pipelines, jobs }: Status): string {
  const amounts: [number, string][] = [
    [applications.length, "app"],
    [actors.filter(({ state }) => state === "ALIVE").length, "actor"],
    [batchers.length, "batcher"],
    [schedules.filter(({ state }) => state === "ACTIVE").length, "schedule"],
    [pipelines.filter(({ state }) => state === "RUNNING").length, "pipeline"],
    [jobs.filter(({ state }) => state === "RUNNING").length, "running job"],
  ];
  const counts = amounts.filter(([amount]) => amount > 0).map(([amount, noun]) => count(amount, noun));
  return counts.join(", ");
}

function problemsOf({ runtime, applications, actors, batchers, schedules }: Judged): Problem[] {
  return [
    ...runtimeProblems(runtime),
    ...applications.flatMap(applicationProblems),
    ...actors.flatMap(actorProblems),
    ...batchers.flatMap(batcherProblems),
    ...schedules.flatMap(scheduleProblems),
  ];
}

function runtimeProblems({ impairment, stopping }: RuntimeInfo): Problem[] {
  if (stopping) return [{ row: undefined, state: "STOPPING", message: `The runtime is stopping. ${stopping}` }];
  return unlessGood(undefined, "The runtime", conditionOf("RUNNING", { impairment, message: "" }));
}

function applicationProblems(application: ApplicationInfo): Problem[] {
  return unlessGood(rowId.application(application.name), application.name, applicationCondition(application));
}

/** An actor whose first start failed was refused, and whoever asked for it was told. A declared one is still wanted. */
function actorProblems(actor: ActorInfo): Problem[] {
  const wasRefused = actor.state === "DEAD" && !actor.hasRun && !actor.isDeclared;
  if (wasRefused || actor.isAbandoned) return [];
  const name = actor.name === null ? actor.id : actorLabel(actor);
  return unlessGood(rowId.actor(actor.id), name, conditionOf(actor.state, actor));
}

function batcherProblems(batcher: BatcherInfo): Problem[] {
  return unlessGood(rowId.batcher(batcher.name), batcher.name, conditionOf(batcher.state, batcher));
}

function scheduleProblems(schedule: ScheduleInfo): Problem[] {
  const { name, state } = schedule;
  return state === "PAUSED" ? [] : unlessGood(rowId.schedule(name), `Schedule "${name}"`, scheduleCondition(schedule));
}

function unlessGood(row: string | undefined, name: string, condition: Condition): Problem[] {
  const { state, message } = condition;
  if (toneOf(state) === "good") return [];
  return [{ row, state, ...explain(`${name} is ${state}`, message && ": ", condition) }];
}
