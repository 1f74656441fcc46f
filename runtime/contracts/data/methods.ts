import * as z from "zod/mini";
import { method, nothing, returns } from "../method";
import { byId } from "../params";
import type { PipelineInfo } from "./status";

/** A pipeline's id names a folder. */
export const pipelineId = z.string().check(z.regex(/^[\w-]+$/));

const location = z.optional(z.object({ file: z.string(), line: z.int(), column: z.int() }));

const stageInfo = z.object({
  name: z.string(),
  place: z.enum(["caller", "pool", "actors"]),
  running: z.int(),
  queued: z.int(),
  rows: z.number(),
  busyMs: z.number(),
  retrying: z.optional(z.int()),
  waitingForRate: z.optional(z.int()),
});

const failedRow = z.object({
  place: z.string(),
  step: z.string(),
  message: z.string(),
  summary: z.optional(z.string()),
  location,
  bundle: z.optional(z.string()),
  reason: z.optional(z.string()),
});

/** What the process that drives a pipeline reports. */
const pipelineInfo = z.object({
  id: pipelineId,
  name: z.string(),
  output: z.nullable(z.string()),
  state: z.enum(["RUNNING", "DONE", "FAILED", "CANCELLED"]),
  message: z.string(),
  summary: z.optional(z.string()),
  location,
  target: z.optional(z.string()),
  source: location,
  pid: z.int(),
  startedAtMs: z.number(),
  endedAtMs: z.nullable(z.number()),
  rowsIn: z.number(),
  rowsOut: z.number(),
  resumedRows: z.number(),
  failedRows: z.number(),
  fraction: z.nullable(z.number()),
  rowsPerS: z.number(),
  remainingS: z.nullable(z.number()),
  stages: z.readonly(z.array(stageInfo)),
  failures: z.readonly(z.array(failedRow)),
  failuresFile: z.nullable(z.string()),
  warnings: z.readonly(z.array(z.string())),
}) satisfies z.ZodMiniType<PipelineInfo>;

export const pipelineMethods = {
  /** A driver says how its run is doing, and hears whether the run has been cancelled. */
  "pipelines.report": method({
    params: pipelineInfo,
    result: returns<{ readonly isCancelled: boolean }>(),
    idempotent: true,
  }),
  "pipelines.cancel": method({ params: byId, result: nothing, idempotent: true }),
  "pipelines.remove": method({ params: byId, result: nothing, idempotent: false }),
};
