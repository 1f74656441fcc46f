import * as z from "zod/mini";
import { nameProblem } from "../names";
import { backoffOptions } from "../retries/options";
import { option, optionSet } from "./option-set";
import { abortSignal, aboveZero, anyWholeNumber, nonEmptyText, trueOrFalse, wholeNumber } from "./schemas";

// The options of a connection and of a call, and those that several features share.

const notNamespace = { error: "must be a name of 1 to 512 characters" };

export const connectOptions = optionSet({
  name: "ConnectOptions",
  options: {
    workspace: option(z.string({ error: "must be a folder's path" }), "The project's folder.", {
      note: "in a worker or under `troupe run`, the runtime's; elsewhere the nearest folder upward with `.troupe/` or `troupe.json`, or else the current folder",
    }),
    namespace: option(
      z.string(notNamespace).check(z.refine((name) => !nameProblem(name), notNamespace)),
      "The namespace of actors' names.",
      { note: 'inside an actor, the actor\'s own; else `TROUPE_NAMESPACE`, or `"default"`' },
    ),
    temporary: option(
      trueOrFalse,
      "Uses a private runtime and state folder, which `close()` removes. A test also wants `asDefault`.",
      {
        default: false,
      },
    ),
    asDefault: option(
      trueOrFalse,
      "With `temporary`: until `close()`, every `connect()` in this process and its child processes reaches this runtime.",
      { default: false },
    ),
  },
});

export const callOptions = optionSet({
  name: "CallOptions",
  description: "Options of single calls, for `withOptions`.",
  options: {
    timeoutS: option(aboveZero, "Seconds until the call is cancelled and rejects with a `CallTimeoutError`.", {
      note: "none",
    }),
    signal: option(abortSignal, "Cancels the call, which then rejects with the signal's reason."),
    group: option(
      z.string({ error: "must be a name" }).check(z.minLength(1, { error: "must be a name" })),
      "The concurrency group to use.",
      { note: "the method's" },
    ),
    retries: option(anyWholeNumber(-1), "How often the call is sent again after a crash, or -1 for no limit.", {
      note: "`maxTaskRetries`, or 0",
    }),
    retryExceptions: option(trueOrFalse, "Whether a thrown error also uses `retries`.", {
      note: "the method's, or false",
    }),
    backoff: option(backoffOptions.schema, "The waits between tries: `initialS`, doubling up to `maxS`.", {
      note: "the method's, or no wait",
    }),
  },
});

const variableName = z.string().check(z.regex(/^[^=\0]+$/));
const variableValue = z.string().check(z.regex(/^[^\0]*$/));

export const environmentOptions = optionSet({
  name: "EnvironmentOptions",
  description: "Options of everything that runs in a long-lived worker.",
  options: {
    env: option(
      z.record(variableName, variableValue),
      "Variables added to the worker's environment. They are stored with the record, so keep secrets in `envFile`.",
    ),
    envFile: option(
      nonEmptyText,
      "A dotenv file, relative to the workspace. It is read at each start and never stored.",
      {
        default: ".env",
        note: "if present",
      },
    ),
  },
});

const amount = z.number().check(z.gte(0), z.lte(1e6));

export const resourceOptions = optionSet({
  name: "ResourceOptions",
  description: "What one process needs for itself.",
  options: {
    cpus: option(amount, "CPUs to reserve.", { default: 1, note: "but none for an actor or replica on this machine" }),
    gpus: option(wholeNumber(0).check(z.lte(1000)), "Whole GPUs, which the process finds in `CUDA_VISIBLE_DEVICES`.", {
      default: 0,
    }),
    memoryGb: option(amount, "GiB of memory to reserve. Only a cluster's engine may enforce this.", { note: "none" }),
  },
});

export const clusterName = z
  .string()
  .check(z.regex(/^[a-z][\w-]{0,39}$/i, { error: "must be a letter, and then up to 39 letters, digits, - or _" }));

export const placementOptions = optionSet({
  name: "PlacementOptions",
  description: "Where a long-lived worker runs. The worker waits until there is room for it.",
  extends: [resourceOptions],
  options: {
    cluster: option(clusterName, "One of the `clusters` in `troupe.json`.", { note: "this machine" }),
  },
});
