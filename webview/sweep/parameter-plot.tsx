import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count, shortened } from "../../runtime/base/words";
import type { SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { Column } from "../../runtime/views/job-table/columns";
import { joinNotes } from "../../runtime/views/notes";
import { useKept } from "../host";
import { cellText } from "./case-table";
import { chosenAmong, ColumnPicker } from "./column-picker";
import { type Drawing, Plot, type PlotSeries, type Pointer } from "./plot";
import { numberOf, scaleOf } from "./scale";

interface ParameterPlotProps {
  /** The columns that can go along each axis. Neither list is empty. */
  readonly parameters: readonly Column[];
  readonly outcomes: readonly Column[];
  /** The key of the column that the table is sorted by, which is plotted until the user picks another. */
  readonly sortKey: string;
  readonly rows: readonly SweepRow[];
  readonly selected: ReadonlySet<string>;
  readonly toggle: (id: string) => void;
}

interface Dot {
  readonly row: SweepRow;
  readonly x: number;
  readonly y: number;
}

/** Jobs that are done, jobs that have only metrics so far or for good, and a ring around the selected ones. */
const SERIES: readonly PlotSeries[] = [
  { colour: "blue", shape: "dots" },
  { colour: "muted", shape: "circles" },
  { colour: "yellow", shape: "rings" },
];
/** How near the pointer must be to a dot, as a share of the plot. */
const REACH = 0.12;
const MAX_READING_LENGTH = 40;

/** A result or a last metric against an argument, with a dot for each case. A click on a dot selects its case. */
export function ParameterPlot({
  parameters,
  outcomes,
  sortKey,
  rows,
  selected,
  toggle,
}: ParameterPlotProps): JSX.Element {
  const [parameterKey, chooseParameter] = useKept("parameter", "");
  const [outcomeKey, chooseOutcome] = useKept("outcome", "");
  const [pointer, setPointer] = useState<Pointer | undefined>(undefined);
  const parameter = chosenAmong(parameters, parameterKey);
  const outcome = chosenAmong(outcomes, outcomeKey, sortKey);
  const { dots, drawing } = useMemo(
    () => plotted(rows, parameter, outcome, selected),
    [rows, parameter.key, outcome.key, selected],
  );

  const pointed = pointer && lowestBy(dots, (dot) => distance(dot, pointer));
  const near = pointed && distance(pointed, pointer) < REACH ? pointed : undefined;
  const reading = ({ row }: Dot): string => {
    const textOf = ({ key }: Column): string => shortened(cellText(row.fields[key]), MAX_READING_LENGTH);
    return `#${row.index}, ${textOf(outcome)} at ${textOf(parameter)}`;
  };
  const readings = near
    ? { case: near }
    : { lowest: lowestBy(dots, ({ y }) => y), highest: lowestBy(dots, ({ y }) => -y) };
  const notes = joinNotes([
    drawing.x.kind === "log" && `log scale for ${parameter.name}`,
    drawing.y.kind === "log" && `log scale for ${outcome.name}`,
    dots.length < rows.length && `${count(rows.length - dots.length, "case")} with no dot`,
    dots.some(({ row }) => row.state !== "DONE") && "hollow if not done",
  ]);
  return (
    <figure aria-label={`${outcome.name} against ${parameter.name}`}>
      <div class="line">
        <ColumnPicker label="Plot" columns={outcomes} chosen={outcome} choose={chooseOutcome} />
        <ColumnPicker label="against" columns={parameters} chosen={parameter} choose={chooseParameter} />
      </div>
      <Plot drawing={drawing} onPoint={setPointer} onClick={() => near && toggle(near.row.id)} />
      <figcaption class="legends">
        {Object.entries(readings).map(
          ([name, dot]) =>
            dot && (
              <span key={name}>
                <span class="hint">{name}</span> {reading(dot)}
              </span>
            ),
        )}
        <span class="hint">{notes}</span>
      </figcaption>
    </figure>
  );
}

function plotted(
  rows: readonly SweepRow[],
  parameter: Column,
  outcome: Column,
  selected: ReadonlySet<string>,
): { dots: Dot[]; drawing: Drawing } {
  const heightOf = (row: SweepRow): number | undefined => numberOf(row.fields[outcome.key]);
  // The jobs that have no result yet count for the axis too, so that it stays still while the sweep runs.
  const x = scaleOf(rows.map(({ fields }) => fields[parameter.key]));
  const y = scaleOf(rows.map(heightOf));
  const dots = rows
    .map((row) => ({ row, x: x.placeOf(row.fields[parameter.key]), y: y.placeOf(heightOf(row)) }))
    .filter((dot): dot is Dot => dot.x !== null && dot.y !== null)
    .sort((a, b) => a.x - b.x);
  const where = (test: (row: SweepRow) => boolean): (number | null)[] =>
    dots.map((dot) => (test(dot.row) ? dot.y : null));
  const data: Drawing["data"] = [
    dots.map((dot) => dot.x),
    where(({ state }) => state === "DONE"),
    where(({ state }) => state !== "DONE"),
    where(({ id }) => selected.has(id)),
  ];
  return { dots, drawing: { x, y, data, series: SERIES } };
}

/** A plot is about twice as wide as it is high. */
function distance(dot: Dot, pointer: Pointer): number {
  return Math.hypot(2 * (dot.x - pointer.x), dot.y - pointer.y);
}

function lowestBy(dots: readonly Dot[], measure: (dot: Dot) => number): Dot | undefined {
  return dots.reduce<Dot | undefined>((best, dot) => (best && measure(best) <= measure(dot) ? best : dot), undefined);
}
