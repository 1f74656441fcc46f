import * as z from "zod/mini";
import { jobOptions } from "../../../runtime/contracts/jobs/options";
import { option, optionSet } from "../../../runtime/contracts/options/option-set";
import { flagsOf } from "../prompts/cli-flags";

/** What `troupe job run --each` takes. The command line submits a sweep, because it has to read a data file. */
export const sweepOptions = optionSet({
  extends: [jobOptions.pick("maxParallel", "cpus", "gpus", "memoryGb", "timeoutMin", "maxNumTimeout", "captureLocals")],
  options: { args: option(z.array(z.unknown()), "Arguments that every job gets, before those of its row.") },
});

export interface Sweep {
  readonly target: string;
  /** The path or the pattern of the data. */
  readonly cases: string;
  readonly cluster: string;
  readonly options: z.output<typeof sweepOptions.schema>;
}

/** The words after `troupe` that submit the sweep. */
export function sweepCommand({ target, cases, cluster, options }: Sweep): string[] {
  const { args = [], memoryGb, captureLocals, ...rest } = options;
  const flags = flagsOf({
    executor: cluster,
    each: cases,
    ...rest,
    // The flag takes no 0, which means the same as no amount.
    memoryGb: memoryGb === 0 ? undefined : memoryGb,
    // There is only `--no-locals`.
    locals: captureLocals === false ? false : undefined,
  });
  return ["job", "run", "--detach", ...flags, "--", target, ...args.map((value) => JSON.stringify(value))];
}
