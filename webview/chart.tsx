import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { compact, leastTickGapPx, tickTime, TIME_STEPS_MS, timeOf } from "./figures";
import { loneIndexes, type Series } from "./series";
import { axisStyle, themeColour, useTheme } from "./theme";

export interface ChartLine {
  /** The name of the line's figure in a sample's values. */
  readonly key: string;
  readonly label: string;
  readonly colour: "blue" | "red" | "green" | "purple" | "yellow";
  /** Lines that differ only in colour cannot be told apart by everyone. */
  readonly isDashed?: boolean;
}

interface ChartProps {
  readonly title: string;
  readonly lines: readonly ChartLine[];
  readonly series: Series;
  /** For things that are counted, which change in steps. */
  readonly isCount?: boolean;
}

const HEIGHT = 110;
const DOT_PX = 5;
/** The steps that the axis of a count may take, so that no tick is a fraction. */
const WHOLE_STEPS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((power) => [power, 2 * power, 5 * power]);

/**
 * Lines over time. The legend has the values under the pointer, or else the latest values, so a screen reader can do
 * without the picture.
 */
export function Chart({ title, lines, series, isCount = false }: ChartProps): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointedAt, setPointedAt] = useState<number | null | undefined>(null);
  const theme = useTheme();
  const { samples, fromMs, toMs, stepMs } = series;

  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const made = new uPlot(optionsFor(lines, isCount, stepMs, setPointedAt), [[]], element);
    plot.current = made;
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme, stepMs, lines.map(({ key }) => key).join()]);

  useEffect(() => {
    const columns = lines.map(({ key }) => samples.map(({ values }) => values[key] ?? null));
    plot.current?.batch(() => {
      plot.current?.setData([samples.map(({ atMs }) => atMs), ...columns], false);
      plot.current?.setScale("x", { min: fromMs, max: toMs });
    });
  }, [theme, samples, fromMs, toMs, lines.length]);

  const pointed = samples[pointedAt ?? -1];
  const latestOf = (key: string): number | null | undefined =>
    samples.findLast(({ values }) => typeof values[key] === "number")?.values[key];
  return (
    <figure aria-label={title}>
      <figcaption>
        <strong>
          {title} {pointed && <time>{timeOf(pointed.atMs)}</time>}
        </strong>
        {lines.map(({ key, label, colour, isDashed }) => (
          <span key={key} class={`legend ${colour} ${isDashed ? "dashed" : ""}`}>
            {label} <b>{compact(pointed ? pointed.values[key] : latestOf(key))}</b>
          </span>
        ))}
      </figcaption>
      <div class="plot" ref={holder} aria-hidden="true" />
    </figure>
  );
}

function optionsFor(
  lines: readonly ChartLine[],
  isCount: boolean,
  stepMs: number,
  onPoint: (index: number | null | undefined) => void,
): uPlot.Options {
  const axis = axisStyle();
  return {
    width: 0,
    height: HEIGHT,
    ms: 1,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 6 } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx)] },
    scales: { y: { range: (_plot, _least, most) => [0, most ? 1.15 * most : 1] } },
    axes: [
      {
        ...axis,
        size: 20,
        space: (_plot, _axis, fromMs, toMs, widthPx) => leastTickGapPx(toMs - fromMs, widthPx),
        incrs: TIME_STEPS_MS,
        grid: { show: false },
        values: (_plot, times, _axis, _space, tickMs) => times.map((atMs) => tickTime(atMs, tickMs)),
      },
      {
        ...axis,
        size: 46,
        space: 26,
        grid: { stroke: themeColour("rule"), width: 1 },
        ...(isCount && { incrs: WHOLE_STEPS }),
        values: (_plot, values) => values.map(compact),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour, isDashed }) => ({
        stroke: themeColour(colour),
        width: 2,
        dash: isDashed ? [5, 4] : [],
        points: {
          show: false,
          size: DOT_PX,
          fill: themeColour(colour),
          filter: (plot: uPlot, index: number) => dotsOf(plot, index, stepMs),
        },
        ...(isCount && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
      })),
    ],
  };
}

/** The indexes of a line's dots. Only the first line has dots at zero, where a red one would look like an error. */
function dotsOf(plot: uPlot, lineNumber: number, stepMs: number): number[] {
  const values = [...(plot.data[lineNumber] ?? [])];
  // A line that is no longer than a dot is wide is too short to be seen.
  const stepsInDot = Math.ceil((plot.posToVal(DOT_PX, "x") - plot.posToVal(0, "x")) / stepMs);
  return loneIndexes(values, stepsInDot).filter((index) => lineNumber === 1 || values[index] !== 0);
}
