import * as z from "zod/mini";
import { idsOf } from "../../../runtime/contracts/jobs/dependencies";
import { jobOptions } from "../../../runtime/contracts/jobs/options";
import { option, optionSet } from "../../../runtime/contracts/options/option-set";
import { flagsOf } from "../prompts/cli-flags";

/** What `troupe job run` takes for an array. The command line submits a sweep, because it has to read a data file. */
export const sweepOptions = optionSet({
  extends: [
    jobOptions.pick(
      "maxParallel",
      "cpus",
      "gpus",
      "memoryGb",
      "retries",
      "backoff",
      "after",
      "envFile",
      "timeoutMin",
      "signalDelayS",
      "maxNumTimeout",
      "captureLocals",
    ),
  ],
  options: { args: option(z.array(z.unknown()), "Arguments that every job gets, before those of its case.") },
});

/** The path or the pattern of the data, or a grid as JSON. */
export type SweepCases = { readonly each: string } | { readonly grid: string };

export interface Sweep {
  readonly target: string;
  readonly cases: SweepCases;
  readonly cluster: string;
  readonly options: z.output<typeof sweepOptions.schema>;
}

/** The words after `troupe` that submit the sweep. */
export function sweepCommand({ target, cases, cluster, options }: Sweep): string[] {
  const { args = [], memoryGb, captureLocals, backoff, after, ...rest } = options;
  const flags = flagsOf({
    executor: cluster,
    ...cases,
    ...rest,
    backoffInitialS: backoff?.initialS,
    backoffMaxS: backoff?.maxS,
    // The flag takes no 0, which means the same as no amount.
    memoryGb: memoryGb === 0 ? undefined : memoryGb,
    // There is only `--no-locals`.
    locals: captureLocals === false ? false : undefined,
  });
  const afterFlags = idsOf(after).map((id) => `--after=${id}`);
  return [
    "job",
    "run",
    "--detach",
    ...flags,
    ...afterFlags,
    "--",
    target,
    ...args.map((value) => JSON.stringify(value)),
  ];
}
