import * as z from "zod";
import type { PipelineInfo } from "./status";

const location = z.object({ file: z.string(), line: z.int(), column: z.int() }).optional();

/** What a driver reports, and what the runtime stores of a run that has ended. */
export const pipelineInfo = z.object({
  // It names a folder.
  id: z.string().regex(/^[\w-]+$/),
  name: z.string(),
  output: z.string().nullable(),
  state: z.enum(["RUNNING", "DONE", "FAILED", "CANCELLED"]),
  message: z.string(),
  location,
  pid: z.int(),
  startedAtMs: z.number(),
  endedAtMs: z.number().nullable(),
  rowsIn: z.number(),
  rowsOut: z.number(),
  resumedRows: z.number(),
  failedRows: z.number(),
  fraction: z.number().nullable(),
  rowsPerS: z.number(),
  remainingS: z.number().nullable(),
  stages: z
    .array(
      z.object({
        name: z.string(),
        place: z.enum(["caller", "pool", "actors"]),
        running: z.int(),
        queued: z.int(),
        rows: z.number(),
        busyMs: z.number(),
      }),
    )
    .readonly(),
  failures: z
    .array(
      z.object({ place: z.string(), step: z.string(), message: z.string(), location, bundle: z.string().optional() }),
    )
    .readonly(),
  failuresFile: z.string().nullable(),
  warnings: z.array(z.string()).readonly(),
}) satisfies z.ZodType<PipelineInfo>;
