import * as z from "zod";
import { actorOptions } from "./actors/options";
import { batcherOptions } from "./batchers/options";
import { clusterSchema } from "./cluster/config";
import { deploymentFields, deploymentName, oneWayToScale, route } from "./deployments/options";
import { clusterName, nameSchema } from "./options/common";

const code = {
  target: z.string().min(1).describe("The export to run, as path/file.ts:Export, relative to this file."),
  args: z.array(z.json()).optional().describe("The constructor's arguments."),
};

const application = z
  .strictObject({
    route: route.optional().describe("The path at which the front door serves it. Default: /<name>."),
    ingress: z.string().optional().describe("The deployment that takes its HTTP requests. Default: the first."),
    deployments: z
      .record(deploymentName, z.strictObject({ ...code, ...deploymentFields }).check(oneWayToScale))
      .refine((deployments) => Object.keys(deployments).length > 0, { error: "must hold at least one deployment" })
      .describe("Its deployments, by name."),
  })
  .refine(({ ingress, deployments }) => ingress === undefined || Object.hasOwn(deployments, ingress), {
    error: "must name one of the application's deployments",
    path: ["ingress"],
  });

const http = z.strictObject({
  host: z.string().min(1).optional().describe("The address to listen on. Default: 127.0.0.1."),
  port: z
    .int()
    .min(0)
    .max(65_535)
    .optional()
    .describe("The port to listen on; 0 for any. Default: 8000, or a free port if that is taken."),
  requestTimeoutS: z
    .number()
    .positive()
    .max(2e6)
    .optional()
    .describe("Seconds until a request with no response yet gets 408. Default: none."),
  maxBodyMb: z.number().positive().optional().describe("MiB of body above which a request gets 413. Default: 4096."),
  metricsPath: route.optional().describe("The path at which to serve metrics for Prometheus. Default: none."),
});

const jobs = z.strictObject({
  keepDays: z.number().positive().optional().describe("Days after its end at which a job is removed. Default: 30."),
  keepLatest: z.int().min(1).optional().describe("Jobs beyond this many are removed, oldest first. Default: 1000."),
});

/** `troupe.json`. Its JSON Schema is generated from this. */
export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  applications: z.record(deploymentName, application).optional().describe("HTTP applications, by name."),
  actors: z
    .record(
      nameSchema,
      actorOptions.omit({ name: true, getIfExists: true, lifetime: true, sleepAfterS: true }).extend(code),
    )
    .optional()
    .describe("Named actors, by name."),
  batchers: z.record(nameSchema, batcherOptions).optional().describe("Named batchers, by name."),
  clusters: z
    .record(
      clusterName.refine((name) => name !== "local" && name !== "debug", {
        error: "must not be the name of an executor",
      }),
      clusterSchema,
    )
    .optional()
    .describe("Ray and Slurm clusters, by name."),
  jobs: jobs.optional().describe("How long jobs are kept once they have ended. An array counts as one."),
  http: http.optional().describe("The HTTP front door."),
});

export type Config = z.output<typeof configSchema>;
export type HttpConfig = z.output<typeof http>;
