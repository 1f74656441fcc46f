import { count, formatNumber } from "../../runtime/base/words";
import type { Status } from "../../runtime/contracts/status";
import { actorLabel } from "../../runtime/views/actors";
import { causeOf } from "../../runtime/views/cause";
import { cautionsOf } from "../../runtime/views/cautions";
import { nestDebugRuns } from "../../runtime/views/jobs";
import { joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { runsBySchedule, unscheduledJobs } from "../../runtime/views/schedules";
import { ownerLabel, valuesNote } from "../../runtime/views/shared-values";
import { FailureList } from "../failures/failure-list";
import { actorRow } from "./actor-rows";
import { applicationRow } from "./application-rows";
import { batcherRow, pipelineRow } from "./data-rows";
import { jobEntries } from "./job-rows";
import { Paging } from "./paging";
import { bareRow, contextOf, figuresRow, type Row, type SectionName } from "./row";
import { isScheduleShown, scheduleRow } from "./schedule-rows";

/** The things of one kind that the filter lets through. */
interface Section<T> {
  readonly label: SectionName;
  readonly items: readonly T[];
  readonly idOf: (item: T) => string;
  readonly rowOf: (item: T) => Row;
}

/** The sections that have something in them, under the runtime's own row while that has a failure to show. */
export function rowsOf(status: Status, paging = new Paging(), failures = new FailureList(status)): Row[] {
  const cautioned = new Set(cautionsOf(status).map(({ row }) => row));
  const runs = runsBySchedule(status.jobs);
  const { debugRunsOf } = nestDebugRuns(status.jobs);
  const section = <T>({ label, items, idOf, rowOf }: Section<T>): Row[] => {
    if (items.length === 0) return [];
    const header = headerRow(label, items.map(idOf), failures);
    const isOpen = (id: string): boolean => failures.isFailing(id) || failures.hasNew(id);
    const markedRowOf = (item: T): Row => marked(rowOf(item), cautioned, failures);
    return [{ ...header, children: paging.page(header.id, items, markedRowOf, { idOf, isUrgent: isOpen }) }];
  };
  return [
    ...runtimeRows(failures),
    ...section({
      label: "Applications",
      items: status.applications.filter(({ name, status: state, deployments }) =>
        paging.matches(name, state, ...deployments.flatMap((each) => [each.name, each.target])),
      ),
      idOf: ({ name }) => rowId.application(name),
      rowOf: applicationRow,
    }),
    ...section({
      label: "Actors",
      items: status.actors
        .filter((actor) => paging.matches(actorLabel(actor), actor.state, actor.target))
        .sort((a, b) => Number(failures.isFailing(rowId.actor(b.id))) - Number(failures.isFailing(rowId.actor(a.id)))),
      idOf: ({ id }) => rowId.actor(id),
      rowOf: actorRow,
    }),
    ...section({
      label: "Batchers",
      items: status.batchers.filter(({ name }) => paging.matches(name)),
      idOf: ({ name }) => rowId.batcher(name),
      rowOf: batcherRow,
    }),
    ...section({
      label: "Pipelines",
      items: status.pipelines.filter(({ name, state }) => paging.matches(name, state)).reverse(),
      idOf: ({ id }) => rowId.pipeline(id),
      rowOf: pipelineRow,
    }),
    ...section({
      label: "Schedules",
      items: status.schedules.filter((schedule) => isScheduleShown(schedule, runs.get(schedule.name), paging)),
      idOf: ({ name }) => rowId.schedule(name),
      rowOf: (schedule) => scheduleRow(schedule, { jobs: runs.get(schedule.name) ?? [], debugRunsOf }, paging),
    }),
    ...section({
      label: "Jobs",
      items: jobEntries(unscheduledJobs(status), paging),
      idOf: ({ id }) => id,
      rowOf: ({ row }) => row(),
    }),
    ...sharedValueRows(status, paging),
  ];
}

/** One row tells of all shared values, since there is nothing to do with them here. Its tooltip lists their owners. */
function sharedValueRows({ sharedValues }: Status, paging: Paging): Row[] {
  const label = "Shared values";
  const owners = sharedValues.filter(({ owner }) => paging.matches(label, owner));
  if (owners.length === 0) return [];
  const details = owners.map((each) => `${ownerLabel(each)}: ${valuesNote([each])}`);
  return [{ ...figuresRow("shared-values", label, [valuesNote(owners)]), details }];
}

/** The rows right under the sections, on all pages, except for arrays of jobs. A schedule's latest run stands for its runs. */
export function topRows(status: Status): Row[] {
  const jobs = status.jobs.filter(({ array }) => !array);
  const sections = rowsOf({ ...status, jobs }, new Paging(Infinity));
  const rows = sections.flatMap(({ children = [] }) => children);
  return rows.map((row) => (row.context.startsWith("runs") && row.children?.[0]) || row);
}

export const RUNTIME_ROW: Row = {
  ...bareRow(rowId.runtime, { kind: "runtime" }),
  label: "Runtime",
  logName: "runtime",
};

function runtimeRows(failures: FailureList): Row[] {
  const failure = failures.open.find(({ rows }) => rows[0] === rowId.runtime);
  if (!failure) return [];
  const { isOngoing, title, cause } = failure;
  return [
    {
      ...RUNTIME_ROW,
      description: isOngoing ? joinNotes(["failing", causeOf(cause)]) : "crashed, and is back",
      details: [title, cause.message],
      icon: "warning",
      context: contextOf("runtime", !isOngoing && "new"),
    },
  ];
}

/** A header tells of the failures under it, which may be folded away or on another page. */
function headerRow(label: SectionName, ids: readonly string[], failures: FailureList): Row {
  const isWork = label === "Pipelines" || label === "Jobs";
  const failing = ids.filter((id) => failures.isFailing(id)).length;
  const fresh = ids.filter((id) => !failures.isFailing(id) && failures.hasNew(id)).length;
  const seen = isWork ? ids.filter((id) => failures.on(id).length > 0).length - fresh : 0;
  const trouble = joinNotes([
    failing > 0 && `${formatNumber(failing)} failing`,
    fresh > 0 && count(fresh, "new failure"),
    seen > 0 && count(seen, fresh > 0 ? "earlier failure" : "failure"),
  ]);
  const total = formatNumber(ids.length);
  const description = trouble ? joinNotes([trouble, `${total} in all`]) : total;
  return {
    id: `section/${label}`,
    subject: { kind: "section" },
    label,
    description,
    details: [description],
    // The editor indents a row without children only if its parent has an icon.
    icon: failing + fresh > 0 ? "bad" : label,
    context: `section-${label.toLowerCase()}`,
  };
}

/** A row is not green while it, or a row under it, needs attention or has a new failure. */
function marked(row: Row, cautioned: ReadonlySet<string | undefined>, failures: FailureList): Row {
  const ids = [row.id, ...(row.foldedIds ?? []), ...(row.children ?? []).map(({ id }) => id)];
  const news = failures.on(row.id).filter((failure) => failures.isNew(failure));
  const isNew = news.length > 0;
  if (!isNew && !ids.some((id) => cautioned.has(id))) return row;
  const earlier = news.find(({ isEarlier }) => isEarlier);
  return {
    ...row,
    ...(earlier && { description: joinNotes([`earlier: ${causeOf(earlier.cause)}`, row.description]) }),
    ...(row.icon === "good" && { icon: "warning" }),
    ...(row.children && { children: row.children.map((child) => marked(child, cautioned, failures)) }),
    details: [...row.details, ...news.map(({ title }) => `New: ${title}`)],
    context: contextOf(row.context, isNew && "new"),
  };
}
