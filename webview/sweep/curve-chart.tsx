import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { formatNumber } from "../../runtime/base/words";
import { type Curve, type Curves, MAX_CURVES, type SweepRow } from "../../runtime/contracts/dashboard/sweep";
import { placeOf } from "../../runtime/contracts/jobs/table";
import type { Column } from "../../runtime/views/job-table/columns";
import { joinNotes } from "../../runtime/views/notes";
import { precise } from "../figures";
import { tell, useKept } from "../host";
import { chosenAmong, ColumnPicker } from "./column-picker";
import { type Drawing, Plot, type PlotSeries, type Pointer } from "./plot";
import { scaleOf } from "./scale";

interface CurveChartProps {
  readonly sweepId: string;
  /** The columns of the metrics that have curves. There is at least one. */
  readonly metrics: readonly Column[];
  /** The rows that the filter leaves, and those of them that are selected, in the table's order. */
  readonly rows: readonly SweepRow[];
  readonly selected: readonly SweepRow[];
  readonly curves: Curves | undefined;
}

const COLOURS = ["blue", "yellow", "green", "purple", "red"];

/** A metric over its steps, for the selected cases or else for the first in the table. */
export function CurveChart({ sweepId, metrics, rows, selected, curves }: CurveChartProps): JSX.Element {
  const [key, choose] = useKept("metric", "");
  const [pointer, setPointer] = useState<Pointer | undefined>(undefined);
  const column = chosenAmong(metrics, key);
  const metric = metricOf(column);
  const wanted = (selected.length > 0 ? selected : rows).filter(({ fields }) => column.key in fields);
  // In the order of the jobs, the curves keep their colours while the cases overtake each other in the table.
  const charted = wanted.slice(0, selected.length > 0 ? MAX_CURVES : COLOURS.length).sort((a, b) => a.index - b.index);
  const jobs = charted.map(({ id }) => id);
  useEffect(() => tell({ kind: "pickCurves", choice: { sweepId, metric, jobs } }), [sweepId, metric, jobs.join()]);

  const drawn = useMemo(
    () => (curves?.metric === metric ? curves.curves.filter(({ id }) => jobs.includes(id)) : []),
    [curves, metric, jobs.join()],
  );
  const drawing = useMemo(() => drawingOf(drawn), [drawn]);
  const notes = joinNotes([
    wanted.length === 0 && "no such case has logged it",
    wanted.length > charted.length && `the first ${charted.length} of ${formatNumber(wanted.length)}`,
    drawn.length < charted.length && "still reading",
    drawing.y.kind === "log" && "log scale",
    drawn.some(({ steps, pointCount }) => steps.length < pointCount) && "thinned to peaks",
  ]);
  return (
    <figure aria-label={`Curves of ${metric}`}>
      <div class="line">
        <ColumnPicker
          label="Curves of"
          columns={metrics.map((each) => ({ ...each, name: metricOf(each) }))}
          chosen={column}
          choose={choose}
        />
        <span class="hint">{notes}</span>
      </div>
      <Plot drawing={drawing} onPoint={setPointer} />
      <figcaption class="legends">
        {drawn.map((curve, index) => {
          const { colour, shape } = styleOf(index);
          return (
            <span key={curve.id} class={`legend ${colour} ${shape === "dashes" ? "dashed" : ""}`}>
              {`#${charted.find(({ id }) => id === curve.id)?.index ?? ""}`} <b>{readingOf(curve, drawing, pointer)}</b>
            </span>
          );
        })}
      </figcaption>
    </figure>
  );
}

/** The metric's own name, which its column may have had to put a prefix on. */
export function metricOf({ key }: Column): string {
  return placeOf(key).path[0] ?? "";
}

function styleOf(index: number): PlotSeries {
  return { colour: COLOURS[index % COLOURS.length] as string, shape: index < COLOURS.length ? "line" : "dashes" };
}

function drawingOf(curves: readonly Curve[]): Drawing {
  const x = scaleOf(
    curves.flatMap(({ steps }) => steps),
    { mayBeLog: false },
  );
  const y = scaleOf(curves.flatMap(({ values }) => values));
  const tables = curves.map(({ steps, values }): uPlot.AlignedData => [
    steps.map((step) => x.placeOf(step) ?? 0),
    values.map((value) => y.placeOf(value)),
  ]);
  return {
    x,
    y,
    data: tables.length > 0 ? uPlot.join(tables) : [[]],
    series: curves.map((_, index) => styleOf(index)),
  };
}

/** The curve's value nearest to the pointer, or else its last value. */
function readingOf({ steps, values }: Curve, { x }: Drawing, pointer: Pointer | undefined): string {
  const distances = steps.map((step) => Math.abs((x.placeOf(step) ?? 0) - (pointer?.x ?? 1)));
  const index = distances.lastIndexOf(Math.min(...distances));
  const value = values[index];
  if (value === undefined) return "–";
  return `${value === null ? "not finite" : precise(value)} at ${precise(steps[index] ?? 0)}`;
}
