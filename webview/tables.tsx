import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { count, formatDuration, formatNumber } from "../runtime/base/words";
import {
  type ActorLine,
  FIRST_VIEW,
  type JobLine,
  MAX_TABLE_LINES,
  type Table,
  type TableLine,
  type TableName,
} from "../runtime/contracts/dashboard/tables";
import { toneOfWork } from "../runtime/views/states";
import { timeOf } from "./figures";
import { tell, useKept } from "./host";
import { JobActions } from "./job-timeline";
import { Actions, Name, StateWord, toneWithCaution } from "./parts";
import { SortHeading } from "./sort-heading";

interface Column<Line> {
  /** The extension sorts by this key. */
  readonly key: string;
  readonly title: string;
  readonly class?: string;
  readonly draw: (line: Line) => JSX.Element | string;
}

const DETAILS: Column<TableLine> = {
  key: "details",
  title: "Details",
  class: "wide wrapped",
  draw: ({ target, problem, notes }) => (
    <>
      {problem && <span class="cause">{problem} </span>}
      {notes && <span>{notes} · </span>}
      <span class="hint">{target}</span>
    </>
  ),
};

const ACTOR_COLUMNS: Column<ActorLine>[] = [
  { key: "name", title: "Actor", class: "name", draw: ({ row, name }) => <Name row={row} name={name} /> },
  {
    key: "state",
    title: "State",
    draw: ({ state, needsAttention }) => <StateWord state={state} tone={toneWithCaution(state, needsAttention)} />,
  },
  { key: "restarts", title: "Restarts", draw: ({ restarts }) => (restarts > 0 ? count(restarts, "restart") : "") },
  DETAILS,
];

const JOB_COLUMNS: Column<JobLine>[] = [
  { key: "name", title: "Job", class: "name", draw: ({ row, name }) => <Name row={row} name={name} /> },
  { key: "state", title: "State", draw: ({ state }) => <StateWord state={state} tone={toneOfWork(state)} /> },
  { key: "started", title: "Started", draw: ({ startedAtMs }) => (startedAtMs === null ? "" : timeOf(startedAtMs)) },
  {
    key: "time",
    title: "Time",
    class: "number",
    draw: ({ durationMs }) => (durationMs === null ? "" : formatDuration(durationMs)),
  },
  DETAILS,
];

export function ActorTable({ table }: { table: Table<ActorLine> }): JSX.Element {
  const actionsOf = ({ row, name, state }: ActorLine): JSX.Element => (
    <Actions row={row} name={name} actions={state === "DEAD" ? ["source", "logs"] : ["source", "logs", "debug"]} />
  );
  return <ArrangedTable name="actors" title="Actors" table={table} columns={ACTOR_COLUMNS} actionsOf={actionsOf} />;
}

export function JobTable({ table }: { table: Table<JobLine> }): JSX.Element {
  const actionsOf = ({ row, name, state }: JobLine): JSX.Element => <JobActions row={row} name={name} state={state} />;
  return <ArrangedTable name="jobs" title="Jobs" table={table} columns={JOB_COLUMNS} actionsOf={actionsOf} />;
}

interface ArrangedTableProps<Line> {
  readonly name: TableName;
  readonly title: string;
  readonly table: Table<Line>;
  readonly columns: readonly Column<Line>[];
  readonly actionsOf: (line: Line) => JSX.Element;
}

/** A table that the extension sorts and cuts to length, as the page asks it to. */
function ArrangedTable<Line extends TableLine>(props: ArrangedTableProps<Line>): JSX.Element {
  const { name, title, table, columns, actionsOf } = props;
  const { lines, total, troubleLeftOut } = table;
  const [view, setView] = useKept(name, FIRST_VIEW);
  useEffect(() => tell({ kind: "arrange", table: name, view }), [view]);
  const trouble = troubleLeftOut > 0 ? `, without ${formatNumber(troubleLeftOut)} in trouble` : "";
  return (
    <article>
      <div class="scroller">
        <table class="stacking" aria-label={title}>
          <thead>
            <tr>
              {columns.map((column) => (
                <SortHeading
                  key={column.key}
                  column={column}
                  class={column.class}
                  order={view.order}
                  sort={(order) => setView({ ...view, order })}
                />
              ))}
              <th aria-label="Actions" />
            </tr>
          </thead>
          <tbody>
            {lines.map((line) => (
              <tr key={line.row}>
                {columns.map((column) => (
                  <td key={column.key} class={column.class}>
                    {column.draw(line)}
                  </td>
                ))}
                <td>{actionsOf(line)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {total > lines.length && (
        <p class="line">
          <span class="hint">{`These are the first ${lines.length} of ${formatNumber(total)} ${name}${trouble}.`}</span>
          {view.limit < MAX_TABLE_LINES ? (
            <button aria-label={`Show more ${name}`} onClick={() => setView({ ...view, limit: 2 * view.limit })}>
              Show more
            </button>
          ) : (
            <span class="hint">To find others, sort by another column or filter the sidebar.</span>
          )}
        </p>
      )}
    </article>
  );
}
