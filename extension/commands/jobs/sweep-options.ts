import * as z from "zod/mini";
import { jobOptions } from "../../../runtime/contracts/jobs/options";
import { option, optionSet } from "../../../runtime/contracts/options/option-set";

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
  const values = {
    executor: cluster,
    each: cases,
    "max-parallel": options.maxParallel,
    cpus: options.cpus,
    gpus: options.gpus,
    // The flag takes no 0, which means the same as no amount.
    "memory-gb": options.memoryGb === 0 ? undefined : options.memoryGb,
    "timeout-min": options.timeoutMin,
    "max-num-timeout": options.maxNumTimeout,
  };
  const flags = Object.entries(values).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  if (options.captureLocals === false) flags.push("--no-locals");
  const args = (options.args ?? []).map((value) => JSON.stringify(value));
  return ["job", "run", "--detach", ...flags, "--", target, ...args];
}
