import * as z from "zod";
import { atLeast, launchFields, resourceFields, seconds } from "../options/common";
import type { JobOptions } from "../options/types";

export const jobOptions = z.strictObject({
  ...resourceFields,
  ...launchFields,
  cpus: atLeast(1).optional(),
  maxParallel: atLeast(1).optional(),
  // A timer holds a little under 25 days.
  timeoutMin: z.number().positive().max(35_000, { error: "must be at most 35,000, which is 24 days" }).optional(),
  signalDelayS: seconds.optional(),
  maxNumTimeout: atLeast(0).optional(),
  stderrToStdout: z.boolean().optional(),
  captureLocals: z.boolean().optional(),
}) satisfies z.ZodType<JobOptions>;
