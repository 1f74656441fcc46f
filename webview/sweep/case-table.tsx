import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { count, formatDuration } from "../../runtime/base/words";
import type { ShownValue, SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { SortOrder } from "../../runtime/contracts/dashboard/tables";
import type { Column } from "../../runtime/views/job-table/columns";
import { comparableOf } from "../../runtime/views/job-table/order";
import { rowId } from "../../runtime/views/row-ids";
import { toneOfWork } from "../../runtime/views/states";
import { precise } from "../figures";
import { useKept } from "../host";
import { JobActions } from "../job-timeline";
import { Name, StateWord } from "../parts";
import { SortHeading } from "../sort-heading";

interface CaseTableProps {
  readonly sweepId: string;
  /** The columns of the arguments, the results and the metrics. */
  readonly columns: readonly Column[];
  readonly rows: readonly SweepRow[];
  readonly order: SortOrder;
  readonly sort: (order: SortOrder) => void;
  readonly selected: ReadonlySet<string>;
  readonly select: (ids: readonly string[], isSelected: boolean) => void;
}

const FIRST_ROWS = 100;
const MAX_ROWS = 1600;
/** These hold for the arguments, the results and the metrics each. */
const FIRST_COLUMNS = 12;
const MAX_COLUMNS = 100;
const SOURCE_NAMES: Record<Column["source"], string> = {
  args: "argument",
  result: "result",
  metrics: "metric",
  job: "",
};

/** The cases of a sweep. All of them are sorted and filtered, and the first are drawn. */
export function CaseTable({ sweepId, columns, rows, order, sort, selected, select }: CaseTableProps): JSX.Element {
  const [rowLimit, setRowLimit] = useKept(`rows of ${sweepId}`, FIRST_ROWS);
  const [columnLimit, setColumnLimit] = useState(FIRST_COLUMNS);
  const drawnRows = rows.slice(0, rowLimit);
  const drawnColumns = Object.keys(SOURCE_NAMES)
    .flatMap((source) => columns.filter((column) => column.source === source).slice(0, columnLimit))
    .map((column) => ({ ...column, align: alignmentOf(column, drawnRows) }));
  const hasDetails = drawnRows.some(({ error, note }) => error || note);
  const selectedCount = rows.filter(({ id }) => selected.has(id)).length;
  const areAllSelected = selectedCount > 0 && selectedCount === rows.length;
  const heading = (key: string, title: string, align: string, above?: string): JSX.Element => (
    <SortHeading key={key} column={{ key, title }} class={align} order={order} sort={sort} above={above} />
  );

  return (
    <>
      <div class="scroller">
        <table class="stacking" aria-label={`Arguments and results of ${sweepId}`}>
          <thead>
            <tr>
              <th scope="col">
                <input
                  type="checkbox"
                  aria-label="Select all"
                  checked={areAllSelected}
                  indeterminate={selectedCount > 0 && !areAllSelected}
                  onChange={() =>
                    select(
                      rows.map(({ id }) => id),
                      selectedCount === 0,
                    )
                  }
                />
              </th>
              {heading("index", "#", "number")}
              {heading("state", "State", "text")}
              {drawnColumns.map(({ key, name, align, source }) => heading(key, name, align, SOURCE_NAMES[source]))}
              {heading("time", "Time", "number")}
              {hasDetails && heading("error", "Details", "text")}
              <th aria-label="Actions" />
            </tr>
          </thead>
          <tbody>
            {drawnRows.map((row) => (
              <CaseLine
                key={row.id}
                row={row}
                columns={drawnColumns}
                hasDetails={hasDetails}
                isSelected={selected.has(row.id)}
                select={select}
              />
            ))}
          </tbody>
        </table>
      </div>
      <Remainder
        words={count(rows.length - drawnRows.length, "more row")}
        isNone={rows.length === drawnRows.length}
        showMore={rowLimit < MAX_ROWS ? () => setRowLimit(2 * rowLimit) : undefined}
      />
      <Remainder
        words={count(columns.length - drawnColumns.length, "more column")}
        isNone={columns.length === drawnColumns.length}
        showMore={columnLimit < MAX_COLUMNS ? () => setColumnLimit(MAX_COLUMNS) : undefined}
      />
    </>
  );
}

export function cellText(value: ShownValue | undefined): string {
  if (value === undefined) return "";
  return typeof value === "number" ? precise(value) : String(value);
}

interface CaseLineProps extends Pick<CaseTableProps, "select"> {
  readonly row: SweepRow;
  readonly columns: readonly (Column & { readonly align: string })[];
  readonly hasDetails: boolean;
  readonly isSelected: boolean;
}

function CaseLine({ row, columns, hasDetails, isSelected, select }: CaseLineProps): JSX.Element {
  const { id, index, state, attempt, fields, durationMs, error, note } = row;
  return (
    <tr class={isSelected ? "selected" : undefined}>
      <td>
        <input
          type="checkbox"
          aria-label={`Select ${id}`}
          checked={isSelected}
          onChange={() => select([id], !isSelected)}
        />
      </td>
      <td class="number">
        <Name row={rowId.job(id)} name={String(index)} />
      </td>
      <td>
        <StateWord state={state} tone={toneOfWork(state)} />
        {attempt > 1 && <span class="hint">{` attempt ${attempt}`}</span>}
      </td>
      {columns.map(({ key, name, align }) => (
        <td key={key} class={align} data-label={name} title={String(fields[key] ?? "")}>
          {cellText(fields[key]) || null}
        </td>
      ))}
      <td class="number">{durationMs !== null && formatDuration(durationMs)}</td>
      {hasDetails && (
        <td class="details wide" title={error || note}>
          {(error || note) && <span class={error ? "cause" : "notes"}>{error || note}</span>}
        </td>
      )}
      <td class={hasDetails ? undefined : "wide"}>
        <JobActions row={rowId.job(id)} name={id} state={state} />
      </td>
    </tr>
  );
}

interface RemainderProps {
  readonly words: string;
  readonly isNone: boolean;
  /** Absent once the page draws all that it can. */
  readonly showMore: (() => void) | undefined;
}

function Remainder({ words, isNone, showMore }: RemainderProps): JSX.Element | null {
  if (isNone) return null;
  return (
    <p class="hint">
      {`Not drawn: ${words}. Sorting, the filter and Export take in all. `}
      {showMore && <button onClick={showMore}>Show More</button>}
    </p>
  );
}

function alignmentOf({ key }: Column, rows: readonly SweepRow[]): string {
  return rows.some(({ fields }) => comparableOf(fields[key]).kind === "text") ? "text" : "number";
}
