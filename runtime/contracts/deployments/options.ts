import * as z from "zod/mini";
import { MAX_BODY_BYTES, MAX_REPLICAS } from "../limits";
import { deploymentNameProblem, routeProblem } from "../names";
import { environmentOptions, placementOptions } from "../options/common";
import { option, optionSet, required, typed } from "../options/option-set";
import {
  aboveZero,
  anyWholeNumber,
  limit,
  nonEmptyText,
  port,
  seconds,
  textWithout,
  wholeNumber,
} from "../options/schemas";
import type { DeploymentOptions, UpgradeOptions } from "../options/types";
import { allowedOriginProblem } from "./origins";

export const deploymentName = textWithout(deploymentNameProblem);
export const route = textWithout(routeProblem);

const notTooManyReplicas = z.lte(MAX_REPLICAS, { error: `must be at most ${MAX_REPLICAS}` });
export const replicaCount = wholeNumber(1).check(notTooManyReplicas);

export const DEFAULT_START_TIMEOUT_S = 300;

/** The bounds that `numReplicas: "auto"` stands for, unless `autoscaling` sets others. */
export const AUTO_SCALING = { minReplicas: 1, maxReplicas: 100 };

export const autoscalingOptions = optionSet({
  name: "AutoscalingOptions",
  options: {
    minReplicas: option(
      wholeNumber(0).check(notTooManyReplicas),
      "The fewest replicas. With 0, the last replica stops when there is no load, and the next request starts one and waits for it.",
      { default: 1 },
    ),
    maxReplicas: option(wholeNumber(1), "The most replicas.", {
      default: 1,
      note: `or ${AUTO_SCALING.maxReplicas} with \`numReplicas: "auto"\``,
    }),
    initialReplicas: option(wholeNumber(0).check(notTooManyReplicas), "How many replicas to begin with.", {
      note: "`minReplicas`",
    }),
    targetOngoingRequests: option(aboveZero, "Running and waiting requests to aim for, for each replica.", {
      default: 2,
      note: "or `maxBatchSize` if the deployment batches",
    }),
    upscalingFactor: option(aboveZero, "The share of the way to the ideal number that one step up goes.", {
      default: 1,
    }),
    downscalingFactor: option(aboveZero, "The share of the way that one step down goes.", { default: 1 }),
    upscaleDelayS: option(seconds, "Seconds for which more replicas must be wanted before they are added.", {
      default: 30,
    }),
    downscaleDelayS: option(seconds, "Seconds for which fewer replicas must be wanted before any is stopped.", {
      default: 600,
    }),
    downscaleToZeroDelayS: option(seconds, "Like `downscaleDelayS`, for the step from one replica to none.", {
      note: "`downscaleDelayS`",
    }),
    metricsIntervalS: option(aboveZero, "Seconds between updates of the average load.", { default: 10 }),
    lookBackPeriodS: option(aboveZero, "Seconds over which the load is averaged.", { default: 30 }),
  },
});

/** The rules that tie `numReplicas` and `autoscaling` together. */
export const oneWayToScale = z.superRefine(({ numReplicas, autoscaling }: DeploymentOptions, context) => {
  if (!autoscaling) return;
  const refuse = (message: string): void => context.addIssue({ code: "custom", path: ["autoscaling"], message });
  if (typeof numReplicas === "number") return refuse('must not be set together with a number in "numReplicas"');

  const bounds = numReplicas === "auto" ? AUTO_SCALING : autoscalingOptions.defaults;
  const { minReplicas = bounds.minReplicas, maxReplicas = bounds.maxReplicas } = autoscaling;
  const { initialReplicas = minReplicas } = autoscaling;
  if (minReplicas > initialReplicas || initialReplicas > maxReplicas) {
    refuse(
      `must have minReplicas ≤ initialReplicas ≤ maxReplicas, but has ${minReplicas}, ${initialReplicas} and ${maxReplicas}`,
    );
  }
});

export const deploymentOptions = optionSet({
  name: "DeploymentOptions",
  description: "Options of a deployment. A class may carry its own defaults as `static options`.",
  extends: [environmentOptions, placementOptions],
  rule: oneWayToScale,
  options: {
    name: option(
      deploymentName,
      "The application's name or, together with `application`, the deployment's. It cannot hold `#`.",
      { note: "the export's name, or the file's for a default export" },
    ),
    application: option(
      deploymentName,
      "Makes this one of several deployments of the named application, and leaves the others as they are.",
    ),
    route: option(route, "The path at which the front door serves the application, through this deployment.", {
      note: "`/<application>`",
    }),
    numReplicas: option(
      z.union([replicaCount, z.literal("auto")], {
        error: `must be a whole number from 1 to ${MAX_REPLICAS}, or "auto"`,
      }),
      `How many replicas to keep running, up to 1,000. \`"auto"\` scales between ${AUTO_SCALING.minReplicas} and ${AUTO_SCALING.maxReplicas}.`,
      { default: 1 },
    ),
    autoscaling: option(autoscalingOptions.schema, "Scales with the load, instead of a fixed `numReplicas`."),
    userConfig: option(
      typed("unknown", z.json() as z.ZodMiniType),
      "JSON for the class's `reconfigure(config)`, which is called at start and whenever this option changes.",
    ),
    version: option(nonEmptyText, "The code version. While it stays the same, edits are not deployed.", {
      note: "the bundle's hash",
    }),
    files: option(
      z.array(nonEmptyText),
      "Globs, relative to the workspace, of files that the code reads as it runs. They count towards the version.",
    ),
    healthCheckPeriodS: option(aboveZero, "Seconds between calls of `checkHealth()`.", { default: 10 }),
    healthCheckTimeoutS: option(aboveZero, "Seconds after which a health check has failed.", { default: 30 }),
    maxConcurrentQueries: option(wholeNumber(1), "Requests that one replica handles at once.", {
      default: 100,
      note: "or more if the replica's batches need more to fill",
    }),
    maxConnections: option(
      wholeNumber(1),
      "WebSockets and long streams that one replica keeps open, apart from its requests.",
      { default: 10_000, note: "but where only `maxConcurrentQueries` is set, streams count as requests" },
    ),
    sticky: option(z.boolean(), "Whether all HTTP requests from one client address go to one replica.", {
      default: false,
    }),
    stripRoute: option(z.boolean(), "Whether the handler sees only the part of the path below the route.", {
      default: true,
    }),
    maxQueuedRequests: option(limit, "Requests that may wait for a replica in one caller, or -1 for no limit.", {
      default: 10_000,
    }),
    gracefulShutdownTimeoutS: option(
      seconds,
      "Seconds that a stopping replica gets to finish its requests and run `onStop`.",
      { default: 20 },
    ),
    startTimeoutS: option(
      aboveZero,
      "Seconds after which a replica that is still in its constructor, `onStart` or `reconfigure` fails the deploy.",
      { note: String(DEFAULT_START_TIMEOUT_S) },
    ),
    maxConstructorRetryCount: option(
      wholeNumber(1),
      "Failed starts after which the deployment gives up. It never tries more than three times for each replica.",
      { default: 20 },
    ),
  },
});

export const SERVE_HEALTH_PATH = "/-/healthz";

const tlsOptions = optionSet({
  options: {
    cert: required(nonEmptyText, "The PEM file of the certificate and its chain, relative to the workspace."),
    key: required(nonEmptyText, "The PEM file of the private key, relative to the workspace."),
  },
});

/** The `http` key of `troupe.json`. */
export const httpOptions = optionSet({
  options: {
    host: option(nonEmptyText, "The address to listen on.", { default: "127.0.0.1" }),
    port: option(port, "The port to listen on; 0 for any.", { default: 8000, note: "or a free port if that is taken" }),
    requestTimeoutS: option(aboveZero, "Seconds until a request with no response yet gets 408.", { note: "none" }),
    idleTimeoutS: option(aboveZero, "Seconds after which a client that has stopped reading or sending is cut off.", {
      default: 60,
    }),
    pingIntervalS: option(
      aboveZero,
      "Seconds between pings of an actor's socket. A client that misses two is cut off.",
      {
        default: 20,
      },
    ),
    maxBodyMb: option(z.number().check(z.positive()), "MiB of body above which a request gets 413.", {
      default: MAX_BODY_BYTES / 2 ** 20,
    }),
    metricsPath: option(route, "The path at which to serve metrics for Prometheus.", { note: "none" }),
    healthPath: option(route, "The path that answers 200 while every application can serve, and else 503.", {
      note: `none, or \`"${SERVE_HEALTH_PATH}"\` under \`troupe serve\``,
    }),
    allowedHosts: option(
      z.array(nonEmptyText),
      "The names that a request's `Host` may have. A leading dot also allows the names below.",
      { note: "any" },
    ),
    showErrors: option(z.boolean(), "Whether a 500 shows its message, and a 404 lists the routes.", {
      default: true,
      note: "but false under `troupe serve`",
    }),
    tls: option(tlsOptions.schema, "Serves HTTPS instead of HTTP."),
  },
});

/** A message has to fit in a string, and in one frame to the actor's worker. */
const MAX_MESSAGE_MB = 256;

const headersOption = typed(
  "Record<string, string> | [string, string][] | Headers",
  z.custom<NonNullable<UpgradeOptions["headers"]>>((value: unknown) => typeof value === "object" && value !== null, {
    error: "must be an object of names and values, a list of such pairs, or a Headers",
  }),
);

export const upgradeOptions = optionSet({
  name: "UpgradeOptions",
  options: {
    data: option(z.unknown(), "What the actor finds in `socket.data`: any value that a call can carry."),
    allowedOrigins: option(
      z.array(textWithout(allowedOriginProblem), { error: 'must be a list, such as ["https://example.com"]' }),
      'The other sites whose pages may connect, as in `"https://example.com"`, or `"*"` for any.',
      { note: "only the request's own origin" },
    ),
    protocol: option(nonEmptyText, "The subprotocol to speak. A client that has not offered it gets 400.", {
      note: "none",
    }),
    headers: option(headersOption, "Headers to add to the handshake's response, such as `set-cookie`."),
    maxMessageMb: option(
      aboveZero.check(z.lte(MAX_MESSAGE_MB, { error: `must be at most ${MAX_MESSAGE_MB}` })),
      `MiB above which a client's message closes its socket, up to ${MAX_MESSAGE_MB}.`,
      { default: 1 },
    ),
    maxUnreadMb: option(
      aboveZero,
      "MiB that a client may leave unread without catching up, before its socket is closed.",
      {
        default: 8,
      },
    ),
  },
});

export const batchOptions = optionSet({
  name: "BatchOptions",
  options: {
    maxBatchSize: option(anyWholeNumber(1), "The most items in a batch.", { default: 10 }),
    batchWaitTimeoutS: option(
      seconds,
      "Seconds that a batch waits to fill, counted from its first item. With 0, the batch takes what is there.",
      { default: 0.01 },
    ),
    maxConcurrentBatches: option(anyWholeNumber(1), "Batches that the handler may have at once.", { default: 1 }),
  },
});
