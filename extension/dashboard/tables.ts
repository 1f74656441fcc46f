import { count } from "../../runtime/base/words";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import type { Cell } from "../../runtime/contracts/dashboard/messages";
import type { ActorLine, JobLine, Table, TableLine, TableView } from "../../runtime/contracts/dashboard/tables";
import { hasFailed, type JobInfo } from "../../runtime/contracts/jobs/status";
import { actorLabel, actorNotes } from "../../runtime/views/actors";
import { causeOf, failureLineOf } from "../../runtime/views/cause";
import { cautionsOf } from "../../runtime/views/cautions";
import { conditionOf } from "../../runtime/views/condition";
import type { Judged } from "../../runtime/views/health";
import { jobNotes, nestDebugRuns } from "../../runtime/views/jobs";
import { headlineOf, joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { sortedBy } from "../../runtime/views/sorting";
import { isTrouble, type Tone, toneOf, toneOfWork } from "../../runtime/views/states";

/** What each column sorts by, under the column's key. */
type SortKeys<Line> = Readonly<Record<string, (line: Line) => Cell>>;

const URGENCY: Record<Tone, number> = { bad: 0, warning: 1, busy: 2, waiting: 4, good: 5, off: 5 };
/** An actor that works, but has crashed before or needs attention. */
const URGENCY_OF_CAUTION = 3;

const ACTOR_KEYS: SortKeys<ActorLine> = {
  name: ({ name }) => name,
  state: ({ state, needsAttention, restarts }) =>
    Math.min(URGENCY[toneOf(state)], needsAttention || restarts > 0 ? URGENCY_OF_CAUTION : Infinity),
  restarts: ({ restarts }) => restarts,
  details: detailsOf,
};

const JOB_KEYS: SortKeys<JobLine> = {
  name: ({ name }) => name,
  state: ({ state }) => URGENCY[toneOfWork(state)],
  started: ({ startedAtMs }) => startedAtMs,
  time: ({ durationMs }) => durationMs,
  details: detailsOf,
};

export function actorTable(status: Judged, view: TableView): Table<ActorLine> {
  const cautioned = new Set(cautionsOf(status).map(({ row }) => row));
  const lines = status.actors.map((actor) => actorLine(actor, cautioned.has(rowId.actor(actor.id))));
  return tableOf(lines, ACTOR_KEYS, view);
}

/** Among equals, the latest job comes first. A debug run is told of on the line of the job that it repeats. */
export function jobTable(all: readonly JobInfo[], view: TableView, nowMs: number): Table<JobLine> {
  const { jobs, debugRunsOf } = nestDebugRuns(all);
  const lines = jobs.map((job) => jobLine(job, debugRunsOf(job.id).length, nowMs));
  return tableOf(lines.reverse(), JOB_KEYS, view);
}

/** A job's target, with its arguments if they are known. */
export function callOf({ target, label }: JobInfo): string {
  return label ? `${target}(${label})` : target;
}

function tableOf<Line extends ActorLine | JobLine>(
  lines: readonly Line[],
  keys: SortKeys<Line>,
  { order, limit }: TableView,
): Table<Line> {
  const all = sortedBy(lines, keys[order.key] ?? (() => null), order.sign);
  const troubleLeftOut = all.slice(limit).filter(({ state }) => isTrouble(state)).length;
  return { lines: all.slice(0, limit), total: all.length, troubleLeftOut };
}

function actorLine(actor: ActorInfo, needsAttention: boolean): ActorLine {
  const condition = conditionOf(actor.state, actor);
  const isInTrouble = isTrouble(condition.state);
  const lastCrash = !isInTrouble && actor.lastCrash && `last crash: ${causeOf({ message: actor.lastCrash })}`;
  return {
    row: rowId.actor(actor.id),
    name: actorLabel(actor),
    target: actor.target,
    state: condition.state as ActorLine["state"],
    needsAttention,
    restarts: actor.restarts,
    problem: isInTrouble ? failureLineOf(condition) : "",
    // The restarts have a column of their own.
    notes: joinNotes([!isInTrouble && headlineOf(condition), lastCrash, ...actorNotes({ ...actor, restarts: 0 })]),
  };
}

function jobLine(job: JobInfo, debugRuns: number, nowMs: number): JobLine {
  const { id, state, startedAtMs, endedAtMs } = job;
  const isFailed = hasFailed(state);
  const isTimed = startedAtMs !== null && (endedAtMs !== null || state === "RUNNING");
  return {
    row: rowId.job(id),
    name: id,
    target: callOf(job),
    state,
    startedAtMs,
    durationMs: isTimed ? (endedAtMs ?? nowMs) - startedAtMs : null,
    problem: isFailed ? failureLineOf(job) : "",
    notes: joinNotes([...jobNotes(job), !isFailed && headlineOf(job), debugRuns > 0 && count(debugRuns, "debug run")]),
  };
}

function detailsOf({ problem, notes }: TableLine): Cell {
  return problem || notes || null;
}
