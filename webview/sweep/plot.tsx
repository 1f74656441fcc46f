import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { axisStyle, themeColour, useTheme } from "../theme";
import type { Scale } from "./scale";

/** What a plot draws. All coordinates are places on the scales, from 0 to 1. */
export interface Drawing {
  readonly x: Scale;
  readonly y: Scale;
  readonly data: uPlot.AlignedData;
  readonly series: readonly PlotSeries[];
}

export interface PlotSeries {
  /** One of the colours that dashboard.css names. */
  readonly colour: string;
  readonly shape: "line" | "dashes" | "dots" | "circles" | "rings";
}

/** Where the pointer is, as places on the scales. */
export interface Pointer {
  readonly x: number;
  readonly y: number;
}

interface PlotProps {
  readonly drawing: Drawing;
  readonly onPoint: (pointer: Pointer | undefined) => void;
  readonly onClick?: () => void;
}

const HEIGHT = 170;
/** The margins keep a dot at either end of a scale whole. */
const X_RANGE: [number, number] = [-0.03, 1.03];
const Y_RANGE: [number, number] = [-0.06, 1.06];
const CHARACTER_PX = 7;

/** A canvas, which screen readers skip: the text under it and the table say what it shows. */
export function Plot({ drawing, onPoint, onClick }: PlotProps): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  // The plot outlives many drawings, so that the pointer keeps its place while the data grows.
  const latest = useRef(drawing);
  latest.current = drawing;
  const theme = useTheme();

  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const options = optionsFor(() => latest.current, onPoint);
    const made = new uPlot({ ...options, width: element.clientWidth }, latest.current.data, element);
    plot.current = made;
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [theme, JSON.stringify(drawing.series)]);

  useEffect(() => {
    plot.current?.setData(drawing.data);
    // The library sees no change of its scales, and so would keep the old ticks.
    plot.current?.redraw(true, true);
  }, [drawing]);

  return <div class="plot" ref={holder} aria-hidden="true" onClick={onClick} />;
}

function optionsFor(drawing: () => Drawing, onPoint: PlotProps["onPoint"]): uPlot.Options {
  const axis = (name: "x" | "y"): uPlot.Axis => ({
    ...axisStyle(),
    grid: { stroke: themeColour("rule"), width: 1 },
    splits: () => drawing()[name].ticks.map(({ place }) => place),
    values: () => drawing()[name].ticks.map(({ label }) => label),
  });
  const labelsPx = (): number => CHARACTER_PX * Math.max(3, ...drawing().y.ticks.map(({ label }) => label.length)) + 8;
  const point = (plot: uPlot): void => {
    const { left = -1, top = -1 } = plot.cursor;
    onPoint(left < 0 ? undefined : { x: plot.posToVal(left, "x"), y: plot.posToVal(top, "y") });
  };
  return {
    width: 0,
    height: HEIGHT,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    hooks: { setCursor: [point] },
    scales: { x: { time: false, range: () => X_RANGE }, y: { range: () => Y_RANGE } },
    axes: [
      { ...axis("x"), size: 20 },
      { ...axis("y"), size: labelsPx },
    ],
    series: [{}, ...drawing().series.map(seriesFor)],
  };
}

function seriesFor({ colour, shape }: PlotSeries): uPlot.Series {
  const stroke = themeColour(colour);
  if (shape === "dots") return { stroke, paths: () => null, points: { show: true, size: 7, fill: stroke } };
  if (shape === "circles" || shape === "rings") {
    const size = shape === "circles" ? 7 : 13;
    return { stroke, paths: () => null, points: { show: true, size, width: 1.5, fill: "transparent" } };
  }
  const points = { show: false, size: 5, fill: stroke, filter: lonePoints };
  return { stroke, width: 1.5, dash: shape === "dashes" ? [5, 4] : [], points };
}

/** The indexes of the points that have no neighbour to make a line with. `undefined` is a step of another series. */
function lonePoints(plot: uPlot, seriesIndex: number): number[] {
  const own = [...(plot.data[seriesIndex] ?? [])].flatMap((value, index) =>
    value === undefined ? [] : { value, index },
  );
  const isDrawn = (at: number): boolean => typeof own[at]?.value === "number";
  return own.filter((_, at) => isDrawn(at) && !isDrawn(at - 1) && !isDrawn(at + 1)).map(({ index }) => index);
}
