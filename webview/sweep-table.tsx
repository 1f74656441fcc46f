import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatDuration } from "../runtime/base/words";
import type { Cell, Frame, Sweep, SweepRow } from "../runtime/contracts/dashboard/messages";
import type { SortOrder } from "../runtime/contracts/dashboard/tables";
import { rowId } from "../runtime/views/row-ids";
import { sortedBy } from "../runtime/views/sorting";
import { toneOfWork } from "../runtime/views/states";
import { precise } from "./figures";
import { tell, useKept } from "./host";
import { JobActions } from "./job-timeline";
import { Name, StateWord } from "./parts";
import { SortHeading } from "./sort-heading";

interface Column {
  readonly key: string;
  readonly title: string;
  readonly valueOf: (row: SweepRow) => Cell;
  readonly draw?: (row: SweepRow) => JSX.Element | string;
}

const PAGE_ROWS = 100;
const MAX_COLUMNS = 20;

/** One array's arguments and results. */
export function SweepTable({ sweep, sweeps }: { sweep: Sweep; sweeps: Frame["sweeps"] }): JSX.Element {
  const [order, setOrder] = useKept<SortOrder>("order", { key: "index", sign: 1 });
  const [shown, setShown] = useKept("shown", PAGE_ROWS);
  const columns = useMemo(() => columnsOf(sweep.rows), [sweep]);
  const rows = useMemo(() => sorted(sweep.rows, columns, order), [sweep, order]);
  const classOf = ({ valueOf }: Column): string =>
    rows.some((row) => typeof valueOf(row) === "string") ? "text" : "number";
  const classes = useMemo(() => columns.map(classOf), [columns]);

  return (
    <article aria-label="Sweep">
      <header>
        <h3>
          <label for="sweep">Sweep</label>
        </h3>
        <select
          id="sweep"
          value={sweep.id}
          onChange={({ currentTarget }) => tell({ kind: "pickSweep", id: currentTarget.value })}
        >
          {sweeps.map(({ id, title }) => (
            <option key={id} value={id}>{`${id} ${title}`}</option>
          ))}
        </select>
      </header>
      <div class="scroller">
        <table class="stacking" aria-label={`Arguments and results of ${sweep.id}`}>
          <thead>
            <tr>
              {columns.map((column, index) => (
                <SortHeading key={column.key} column={column} class={classes[index]} order={order} sort={setOrder} />
              ))}
              <th aria-label="Actions" />
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row) => (
              <tr key={row.id}>
                {columns.map(({ key, valueOf, draw, title }, index) => (
                  <td
                    key={key}
                    class={classes[index]}
                    data-label={draw ? undefined : title}
                    title={String(valueOf(row) ?? "")}
                  >
                    {draw ? draw(row) : textOf(valueOf(row))}
                  </td>
                ))}
                <td class="wide">
                  <JobActions row={rowId.job(row.id)} name={row.id} state={row.state} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length > shown && (
        <button onClick={() => setShown(2 * shown)}>{`Show more (${rows.length - shown} left)`}</button>
      )}
    </article>
  );
}

function columnsOf(rows: readonly SweepRow[]): Column[] {
  const from = (part: "args" | "result"): Column[] => {
    const names = new Set(rows.flatMap((row) => row[part].map(([name]) => name)));
    return [...names].slice(0, MAX_COLUMNS).map((name) => ({
      key: `${part}.${name}`,
      title: part === "result" ? `→ ${name}` : name,
      valueOf: (row) => row[part].find(([other]) => other === name)?.[1] ?? null,
    }));
  };
  const error: Column = {
    key: "message",
    title: "Error",
    valueOf: ({ message }) => message || null,
    draw: ({ message }) => message && <span class="cause">{message}</span>,
  };
  return [
    {
      key: "index",
      title: "#",
      valueOf: ({ index }) => index,
      draw: ({ id, index }) => <Name row={rowId.job(id)} name={String(index)} />,
    },
    {
      key: "state",
      title: "State",
      valueOf: ({ state }) => state,
      draw: ({ state }) => <StateWord state={state} tone={toneOfWork(state)} />,
    },
    ...from("args"),
    ...from("result"),
    {
      key: "time",
      title: "Time",
      valueOf: ({ durationMs }) => durationMs,
      draw: ({ durationMs }) => (durationMs === null ? "" : formatDuration(durationMs)),
    },
    ...(rows.some(({ message }) => message) ? [error] : []),
  ];
}

function sorted(rows: readonly SweepRow[], columns: readonly Column[], { key, sign }: SortOrder): SweepRow[] {
  const column = columns.find((each) => each.key === key);
  return sortedBy(rows, (row) => column?.valueOf(row) ?? null, sign);
}

function textOf(cell: Cell): string {
  return typeof cell === "number" ? precise(cell) : (cell ?? "");
}
