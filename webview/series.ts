import type { Sample } from "../runtime/contracts/dashboard/activity";

/** One thing's samples, and the stretch of time that its charts show. */
export interface Series {
  readonly samples: readonly Sample[];
  readonly fromMs: number;
  readonly toMs: number;
  /** The time that each sample covers. */
  readonly stepMs: number;
}

/** The total of a count. It is taken from the samples that the charts draw, so the two cannot disagree. */
export function totalOf({ samples }: Series, key: string): number {
  return samples.reduce((sum, { values }) => sum + (values[key] ?? 0), 0);
}

/**
 * The indexes of the values that need a dot, because they make no line that can be seen. These lie between gaps or between
 * zeros, in runs of at most `longestRun`.
 */
export function loneIndexes(values: readonly (number | null | undefined)[], longestRun: number): number[] {
  const inShortRuns = (belongs: (value: number | null | undefined) => boolean): number[] => {
    const runs: number[][] = [];
    for (const [index, value] of values.entries()) {
      if (!belongs(value)) continue;
      if (index > 0 && belongs(values[index - 1])) runs.at(-1)?.push(index);
      else runs.push([index]);
    }
    return runs.filter((run) => run.length <= longestRun).flat();
  };
  const lone = new Set([...inShortRuns((value) => typeof value === "number"), ...inShortRuns(Boolean)]);
  return [...lone].sort((a, b) => a - b);
}
