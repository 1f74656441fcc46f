import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { count, formatNumber } from "../../runtime/base/words";
import type { Frame } from "../../runtime/contracts/dashboard/messages";
import type { Curves, Sweep, SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { SortOrder } from "../../runtime/contracts/dashboard/tables";
import { hasEnded, hasEndedUndone } from "../../runtime/contracts/jobs/status";
import { type Column, columnsOf } from "../../runtime/views/job-table/columns";
import { joinNotes } from "../../runtime/views/notes";
import { tell, useKept } from "../host";
import { arranged } from "./arrange";
import { CaseTable } from "./case-table";
import { CurveChart, metricOf } from "./curve-chart";
import { ParameterPlot } from "./parameter-plot";
import { numberOf } from "./scale";

interface SweepProps {
  readonly sweep: Sweep;
  readonly curves: Curves | undefined;
}

/** A picker offers no more columns than this. */
const MAX_CHOICES = 200;

/** One sweep's arguments, results and metrics, as a table and as charts. */
export function SweepView({ sweep, sweeps, curves }: SweepProps & { sweeps: Frame["sweeps"] }): JSX.Element {
  // The page is drawn every second, and a large table need not be unless it has changed.
  const cases = useMemo(() => <Cases key={sweep.id} sweep={sweep} curves={curves} />, [sweep, curves]);
  const { row, rows, total } = sweep;
  const isActive = rows.some(({ state }) => !hasEnded(state));
  const hasFailures = rows.some(({ state }) => hasEndedUndone(state));
  return (
    <article aria-label="Sweep" class="sweep">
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
        <span class="actions">
          {hasFailures && <button onClick={() => tell({ kind: "act", action: "retry", row })}>Retry Failed</button>}
          {isActive && (
            <button onClick={() => tell({ kind: "act", action: "cancel", row })}>
              {total > 1 ? "Cancel Sweep" : "Cancel Job"}
            </button>
          )}
        </span>
      </header>
      {cases}
    </article>
  );
}

function Cases({ sweep, curves }: SweepProps): JSX.Element {
  const { id, total } = sweep;
  const [order, sort] = useKept<SortOrder>(`order of ${id}`, { key: "index", sign: 1 });
  const [filter, setFilter] = useKept(`filter of ${id}`, "");
  const [selectedIds, setSelectedIds] = useKept<readonly string[]>(`selection of ${id}`, []);
  const selected = useMemo(() => new Set(selectedIds), [selectedIds]);
  const columns = useMemo(() => columnsOf(sweep.rows), [sweep]);
  const { rows, problem } = useMemo(() => arranged(sweep.rows, columns, filter, order), [sweep, filter, order]);
  const { parameters, outcomes, metrics } = useMemo(() => chartableAmong(columns, sweep.rows), [sweep]);

  const select = (ids: readonly string[], isSelected: boolean): void => {
    const changed = new Set(ids);
    setSelectedIds([...selectedIds.filter((each) => !changed.has(each)), ...(isSelected ? ids : [])]);
  };
  // A row that the filter hides is never acted on, even if it was selected before.
  const selectedRows = rows.filter((row) => selected.has(row.id));
  const cancellable = selectedRows.filter(({ state }) => !hasEnded(state)).map((row) => row.id);
  const isRead = sweep.rows.length >= total;
  const abridged = rows.filter(({ isAbridged }) => isAbridged).length;
  const summary = joinNotes([
    rows.length < total ? `${formatNumber(rows.length)} of ${count(total, "case")}` : count(total, "case"),
    !isRead && "still reading",
    selectedRows.length > 0 && `${formatNumber(selectedRows.length)} selected`,
  ]);

  return (
    <>
      <div class="line">
        <input
          type="search"
          aria-label="Filter the cases"
          aria-invalid={problem !== ""}
          aria-describedby="filter-problem"
          placeholder="Filter, such as: loss < 0.3, state = done"
          value={filter}
          onInput={({ currentTarget }) => setFilter(currentTarget.value)}
        />
        <span class="hint" role="status">
          {summary}
        </span>
        <span class="actions">
          {cancellable.length > 0 && (
            <button onClick={() => tell({ kind: "cancelCases", id, jobs: cancellable })}>Cancel Selected</button>
          )}
          <button
            disabled={!isRead || problem !== ""}
            onClick={() => tell({ kind: "exportSweep", id, jobs: rows.map((row) => row.id) })}
          >
            Export…
          </button>
        </span>
      </div>
      <div id="filter-problem" role="status" class="cause">
        {problem}
      </div>
      <CaseTable
        sweepId={id}
        columns={columns.filter(({ source }) => source !== "job")}
        rows={rows}
        order={order}
        sort={sort}
        selected={selected}
        select={select}
      />
      {abridged > 0 && (
        <p class="hint">{`${count(abridged, "case has", "cases have")} more values than this table holds. Export writes them all.`}</p>
      )}
      <div class="charts">
        {metrics.length > 0 && (
          <CurveChart sweepId={id} metrics={metrics} rows={rows} selected={selectedRows} curves={curves} />
        )}
        {parameters.length > 0 && outcomes.length > 0 && (
          <ParameterPlot
            parameters={parameters}
            outcomes={outcomes}
            sortKey={order.key}
            rows={rows}
            selected={selected}
            toggle={(job) => select([job], !selected.has(job))}
          />
        )}
      </div>
    </>
  );
}

/** The arguments that differ between the cases, the results and metrics that have numbers, and the metrics with curves. */
function chartableAmong(
  columns: readonly Column[],
  rows: readonly SweepRow[],
): Record<"parameters" | "outcomes" | "metrics", Column[]> {
  const from = (source: Column["source"]): Column[] =>
    columns.filter((column) => column.source === source).slice(0, MAX_CHOICES);
  const varies = ({ key }: Column): boolean => rows.some(({ fields }) => fields[key] !== rows[0]?.fields[key]);
  const hasNumbers = ({ key }: Column): boolean => rows.some(({ fields }) => numberOf(fields[key]) !== undefined);
  const metrics = from("metrics").filter((column) => metricOf(column) !== "step");
  return {
    parameters: from("args").filter(varies),
    outcomes: [...from("result"), ...metrics].filter(hasNumbers),
    metrics,
  };
}
