import * as z from "zod";
import { launchFields, resourceFields } from "../options/common";

const positive = z.number().positive().max(2_000_000);
const address = z.string().regex(/^[\w.:-]+$/, { error: "must be a host's name or IP address" });

const workers = z.strictObject({
  shapes: z
    .array(
      z.strictObject({
        cpus: z.int().min(1).describe("CPUs of each allocation."),
        gpus: resourceFields.gpus,
        memoryGb: resourceFields.memoryGb,
      }),
    )
    .min(1)
    .optional()
    .describe("The sizes of allocation to ask for. Default: just what the worker needs."),
  max: z.int().min(1).max(10_000).optional().describe("The most allocations at once. Default: 4."),
  idleTimeoutS: positive.optional().describe("Seconds after which an unused one is given back. Default: 60."),
  timeoutMin: positive.optional().describe("Slurm: the time limit of each. Default: the partition's."),
});

const dialBack = z.strictObject({
  host: address
    .optional()
    .describe("The address at which nodes reach this machine. Default: the one that faces Ray; for Slurm, its name."),
  port: z.int().min(0).max(65_535).optional().describe("The port at which they reach it. Default: a free one."),
  listen: address
    .optional()
    .describe('The address to listen on. Default: "host" if it is one of this machine\'s, else all.'),
});

const autoscaler = z.strictObject({
  gapS: positive.optional().describe("Seconds between a pipeline's requests. Default: 20 for V1, 10 for V2."),
  windowS: positive.optional().describe("V2: seconds over which utilisation is averaged. Default: 10."),
  threshold: z
    .number()
    .positive()
    .max(1)
    .optional()
    .describe("V2: the utilisation that asks for a node. Default: 0.75."),
  tickS: positive.optional().describe("Seconds between the coordinator's regular passes. Default: 20."),
});

/** One entry of `clusters` in `troupe.json`. */
export const clusterSchema = z
  .strictObject({
    type: z
      .enum(["ray", "slurm", "local"], { error: 'must be "ray", "slurm" or "local"' })
      .describe('"ray", "slurm" or "local", which rehearses a cluster with processes of this machine.'),
    address: z
      .url({ protocol: /^https?$/, error: "must be the URL of Ray's dashboard, such as http://head:8265" })
      .refine((url) => !url.includes("@"), { error: "must not hold a password. Put a token in RAY_AUTH_TOKEN" })
      .optional()
      .describe("Ray: the URL of its dashboard."),
    node: z.string().min(1).optional().describe('The Node executable on the nodes. Default: "node".'),
    ...launchFields,
    autoscales: z
      .boolean()
      .optional()
      .describe("Whether it adds nodes by itself, so that nothing is refused as too large. Default: false."),
    preemptSignal: z
      .enum(["SIGUSR2", "SIGHUP", "SIGQUIT", "SIGURG", "SIGXCPU", "SIGALRM"])
      .optional()
      .describe("The signal that announces a pre-emption, besides SIGTERM. Default: SIGUSR2."),
    workers: workers.optional().describe("The allocations in which actors, replicas and pipeline stages run."),
    dialBack: dialBack.optional().describe("How those allocations reach the runtime."),
    autoscaler: autoscaler.optional(),
  })
  .superRefine(({ type, address: url, slurm }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (type === "ray" && url === undefined) refuse("address", "must be given for Ray, such as http://head:8265");
    if (type !== "ray" && url !== undefined) refuse("address", "must be left out: only Ray has one");
    if (type !== "slurm" && slurm) refuse("slurm", 'must be left out, unless "type" is "slurm"');
  });

export type ClusterConfig = z.output<typeof clusterSchema>;
