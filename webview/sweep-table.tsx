import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatDuration } from "../runtime/base/words";
import type { Cell, Frame, Sweep, SweepRow } from "../runtime/contracts/dashboard/messages";
import { toneOfWork } from "../runtime/views/states";
import { precise } from "./figures";
import { tell, useKept } from "./host";
import { JobActions } from "./job-timeline";
import { StateWord } from "./parts";

interface Column {
  readonly key: string;
  readonly title: string;
  readonly valueOf: (row: SweepRow) => Cell;
  readonly draw?: (row: SweepRow) => JSX.Element | string;
}

interface SortOrder {
  /** The key of the column. */
  readonly key: string;
  /** 1 for ascending, and -1 for descending. */
  readonly sign: number;
}

const PAGE_ROWS = 100;
const MAX_COLUMNS = 20;
const COLLATOR = new Intl.Collator(undefined, { numeric: true });

/** One array's arguments and results. A click on a heading sorts by its column, and a second click reverses. */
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
        <table aria-label={`Arguments and results of ${sweep.id}`}>
          <thead>
            <tr>
              {columns.map(({ key, title }, index) => (
                <th key={key} class={classes[index]} aria-sort={ariaSort(key, order)}>
                  <button onClick={() => setOrder({ key, sign: key === order.key ? -order.sign : 1 })}>{title}</button>
                </th>
              ))}
              <th aria-label="Actions" />
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, shown).map((row) => (
              <tr key={row.id}>
                {columns.map(({ key, valueOf, draw }, index) => (
                  <td key={key} class={classes[index]} title={String(valueOf(row) ?? "")}>
                    {draw ? draw(row) : textOf(valueOf(row))}
                  </td>
                ))}
                <td class="wide">
                  <JobActions job={row} />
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
  const error: Column = { key: "message", title: "Error", valueOf: ({ message }) => message || null };
  return [
    { key: "index", title: "#", valueOf: ({ index }) => index },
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

/** Empty cells come last in either direction. */
function sorted(rows: readonly SweepRow[], columns: readonly Column[], { key, sign }: SortOrder): SweepRow[] {
  const column = columns.find((each) => each.key === key);
  return rows.toSorted((first, second) => {
    const a = column?.valueOf(first) ?? null;
    const b = column?.valueOf(second) ?? null;
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "number" && typeof b === "number") return sign * (a - b);
    return sign * COLLATOR.compare(String(a), String(b));
  });
}

function ariaSort(key: string, order: SortOrder): "none" | "ascending" | "descending" {
  if (key !== order.key) return "none";
  return order.sign > 0 ? "ascending" : "descending";
}

function textOf(cell: Cell): string {
  return typeof cell === "number" ? precise(cell) : (cell ?? "");
}
