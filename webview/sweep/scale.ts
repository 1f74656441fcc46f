import { shortened } from "../../runtime/base/words";
import type { ShownValue } from "../../runtime/contracts/dashboard/sweep";
import { comparableOf, sortedByValue } from "../../runtime/views/job-table/order";

/**
 * Puts a user's values on an axis that runs from 0 to 1. The chart library sees only those places, since its own scales
 * cannot take categories, or the 1e-300 and 1e300 of losses that converge and diverge.
 */
export interface Scale {
  readonly kind: "linear" | "log" | "category";
  /** Gives `null` for a value that has no place, such as NaN. */
  placeOf(value: ShownValue | undefined): number | null;
  readonly ticks: readonly Tick[];
}

interface Tick {
  readonly place: number;
  readonly label: string;
}

const MAX_TICKS = 6;
const MAX_LABEL_LENGTH = 14;
/** Values above zero that span this factor, and crowd the low end of a linear axis, get a log scale. */
const LEAST_LOG_RATIO = 50;
const CROWDED_SHARE = 0.25;

/** Numbers get a linear or a log scale. Any text or boolean among the values makes each value a category. */
export function scaleOf(values: readonly (ShownValue | undefined)[], { mayBeLog = true } = {}): Scale {
  if (values.some((value) => comparableOf(value).kind === "text")) return categoryScale(values);
  const numbers = [...new Set(values.flatMap((value) => numberOf(value) ?? []))].sort((a, b) => a - b);
  const least = numbers[0] ?? 0;
  const most = numbers.at(-1) ?? 0;
  if (least === most) return numericScale("linear", () => 0.5, numbers);
  const isCrowded = (numbers[Math.floor((numbers.length - 1) / 2)] ?? 0) < CROWDED_SHARE * most;
  const isLog = mayBeLog && least > 0 && most / least >= LEAST_LOG_RATIO && isCrowded;
  return isLog ? logScale(least, most) : linearScale(least, most, numbers.every(Number.isInteger));
}

/** The finite number that a value is or spells. */
export function numberOf(value: ShownValue | undefined): number | undefined {
  const comparable = comparableOf(value);
  const number = comparable.kind === "number" ? Number(comparable.number) : NaN;
  return Number.isFinite(number) ? number : undefined;
}

function categoryScale(values: readonly (ShownValue | undefined)[]): Scale {
  const distinct = new Set(values.flatMap((value) => (value === undefined ? [] : String(value))));
  const names = sortedByValue([...distinct], (name) => name, 1);
  const places = new Map(names.map((name, index) => [name, (index + 0.5) / names.length]));
  const stride = Math.ceil(names.length / MAX_TICKS);
  return {
    kind: "category",
    placeOf: (value) => (value === undefined ? null : (places.get(String(value)) ?? null)),
    ticks: [...places]
      .filter((_, index) => index % stride === 0)
      .map(([name, place]) => ({ place, label: shortened(name, MAX_LABEL_LENGTH) })),
  };
}

function logScale(least: number, most: number): Scale {
  const from = Math.log10(least);
  const to = Math.log10(most);
  const stride = Math.ceil((to - from) / (MAX_TICKS - 1));
  const powers = multiplesOf(stride, from, to).map((exponent) => Number(`1e${exponent}`));
  return numericScale("log", (number) => (Math.log10(number) - from) / (to - from), powers);
}

function linearScale(least: number, most: number, isWhole: boolean): Scale {
  // The span of the very largest numbers is finite only in halves.
  const halfSpan = most / 2 - least / 2;
  const leastStride = Math.max(isWhole ? 1 : 0, halfSpan / (MAX_TICKS / 2));
  const power = 10 ** Math.floor(Math.log10(leastStride));
  const stride = [1, 2, 5].map((factor) => factor * power).find((each) => each >= leastStride) ?? 10 * power;
  return numericScale("linear", (number) => (number / 2 - least / 2) / halfSpan, multiplesOf(stride, least, most));
}

function numericScale(kind: Scale["kind"], place: (number: number) => number, ticks: readonly number[]): Scale {
  return {
    kind,
    placeOf(value) {
      const number = numberOf(value);
      const at = number === undefined ? NaN : place(number);
      return Number.isFinite(at) ? at : null;
    },
    ticks: ticks.map((number) => ({ place: place(number), label: labelOf(number) })),
  };
}

/** The margin keeps a multiple at either end that rounding has put just outside. */
function multiplesOf(stride: number, from: number, to: number): number[] {
  const first = Math.ceil(from / stride - 1e-9);
  const amount = Math.floor(to / stride + 1e-9) - first + 1;
  return Array.from({ length: Math.min(amount, MAX_TICKS + 1) }, (_, index) => (first + index) * stride);
}

function labelOf(number: number): string {
  const rounded = Number(number.toPrecision(12));
  const size = Math.abs(rounded);
  return size !== 0 && (size < 1e-4 || size >= 1e7) ? rounded.toExponential().replace("+", "") : String(rounded);
}
