import * as z from "zod/mini";
import { resourceOptions } from "../options/common";
import { option, optionSet, required } from "../options/option-set";
import { aboveZero, nonEmptyText, oneOf, port, trueOrFalse } from "../options/schemas";
import { launchOptions } from "./options";

const hostAddress = z.string().check(z.regex(/^[\w.:-]+$/, { error: "must be a host's name or IP address" }));

const dashboardUrl = z
  .url({ protocol: /^https?$/, error: "must be the URL of Ray's dashboard, such as http://head:8265" })
  .check(z.refine((url) => !url.includes("@"), { error: "must not hold a password. Put a token in RAY_AUTH_TOKEN" }));

const allocationShape = optionSet({
  extends: [resourceOptions],
  options: { cpus: required(z.int().check(z.gte(1)), "CPUs of each allocation.") },
});

export const allocationOptions = optionSet({
  options: {
    shapes: option(z.array(allocationShape.schema).check(z.minLength(1)), "The sizes of allocation to ask for.", {
      note: "just what the worker needs",
    }),
    max: option(z.int().check(z.gte(1), z.lte(10_000)), "The most allocations at once.", { default: 4 }),
    idleTimeoutS: option(aboveZero, "Seconds after which an unused allocation is given back.", { default: 60 }),
    timeoutMin: option(aboveZero, "Slurm: the time limit of each allocation.", { note: "the partition's" }),
  },
});

const dialBackOptions = optionSet({
  options: {
    host: option(hostAddress, "The address at which nodes reach this machine.", {
      note: "the address that faces Ray; for Slurm, this machine's name",
    }),
    port: option(port, "The port at which nodes reach this machine.", { note: "a free port" }),
    listen: option(hostAddress, "The address to listen on.", {
      note: "`host` if that is an address of this machine, else all addresses",
    }),
  },
});

/** Each version of a pipeline's autoscaler has a gap of its own. */
export const DEFAULT_GAP_S = { V1: 20, V2: 10 };

export const autoscalerOptions = optionSet({
  options: {
    gapS: option(aboveZero, "Seconds between a pipeline's requests.", {
      note: `${DEFAULT_GAP_S.V1} for V1, ${DEFAULT_GAP_S.V2} for V2`,
    }),
    windowS: option(aboveZero, "V2: seconds over which utilisation is averaged.", { default: 10 }),
    threshold: option(z.number().check(z.positive(), z.lte(1)), "V2: the utilisation at which a node is asked for.", {
      default: 0.75,
    }),
    tickS: option(aboveZero, "Seconds between the coordinator's regular passes.", { default: 20 }),
  },
});

const keysFitType = z.superRefine((config: { type: string; address?: string; slurm?: object }, context) => {
  const { type, address, slurm } = config;
  const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
  if (type === "ray" && address === undefined) refuse("address", "must be given for Ray, such as http://head:8265");
  if (type !== "ray" && address !== undefined) refuse("address", "must be left out: only Ray has one");
  if (type !== "slurm" && slurm) refuse("slurm", 'must be left out, unless "type" is "slurm"');
});

/** One entry of `clusters` in `troupe.json`. */
export const clusterOptions = optionSet({
  rule: keysFitType,
  options: {
    type: required(
      oneOf("ray", "slurm", "local"),
      '`"ray"`, `"slurm"` or `"local"`, which rehearses a cluster with processes of this machine.',
    ),
    address: option(dashboardUrl, "Ray: the URL of its dashboard."),
    node: option(nonEmptyText, "The Node executable on the nodes.", { default: "node" }),
    ...launchOptions.options,
    autoscales: option(
      trueOrFalse,
      "Whether the cluster adds nodes by itself, so that nothing is refused as too large.",
      {
        default: false,
      },
    ),
    preemptSignal: option(
      oneOf("SIGUSR2", "SIGHUP", "SIGQUIT", "SIGURG", "SIGXCPU", "SIGALRM"),
      "The signal that announces a pre-emption, besides SIGTERM and SIGHUP.",
      { default: "SIGUSR2" },
    ),
    workers: option(allocationOptions.schema, "The allocations in which actors, replicas and pipeline stages run."),
    dialBack: option(dialBackOptions.schema, "How those allocations reach the runtime."),
    autoscaler: option(autoscalerOptions.schema, "How pipelines ask for more allocations."),
  },
});

export type ClusterConfig = z.output<typeof clusterOptions.schema>;
