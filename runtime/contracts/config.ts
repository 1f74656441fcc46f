import * as z from "zod/mini";
import { actorOptions } from "./actors/options";
import { batcherOptions } from "./batchers/options";
import { clusterOptions } from "./cluster/config";
import { deploymentName, deploymentOptions, httpOptions, oneWayToScale, route } from "./deployments/options";
import { retentionOptions } from "./jobs/options";
import { clusterName } from "./options/common";
import { descriptions, option, optionSet, required } from "./options/option-set";
import { nameSchema, nonEmptyText } from "./options/schemas";

const declaredCode = optionSet({
  options: {
    target: required(nonEmptyText, "The export to run, as `path/file.ts:Export`, relative to this file."),
    args: option(z.array(z.json()), "The constructor's arguments."),
  },
});

/** The keys around a declared actor or deployment already give its name, and say that it is meant to last. */
const declaredActor = optionSet({
  extends: [actorOptions.omit("name", "getIfExists", "lifetime"), declaredCode],
  options: {},
});

const declaredDeployment = optionSet({
  extends: [declaredCode, deploymentOptions.omit("name", "application", "route")],
  options: {},
  rule: oneWayToScale,
});

const hasDeployments = z.refine<object>((deployments) => Object.keys(deployments).length > 0, {
  error: "must hold at least one deployment",
});

const namesItsIngress = z.refine<{ ingress?: string; deployments: object }>(
  ({ ingress, deployments }) => ingress === undefined || Object.hasOwn(deployments, ingress),
  { error: "must name one of the application's deployments", path: ["ingress"] },
);

const declaredApplication = optionSet({
  rule: namesItsIngress,
  options: {
    route: option(route, "The path at which the front door serves the application.", { note: "`/<name>`" }),
    ingress: option(z.string(), "The deployment that takes the application's HTTP requests.", { note: "the first" }),
    deployments: required(
      z.record(deploymentName, declaredDeployment.schema).check(hasDeployments),
      "The application's deployments, by name.",
    ),
  },
});

const declaredClusterName = clusterName.check(
  z.refine((name) => name !== "local" && name !== "debug", { error: "must not be the name of an executor" }),
);

/** `troupe.json`. */
export const configSchema = optionSet({
  options: {
    $schema: option(z.string(), "The file's JSON Schema, for editors. Troupe ignores it."),
    applications: option(z.record(deploymentName, declaredApplication.schema), "HTTP applications, by name."),
    actors: option(z.record(nameSchema, declaredActor.schema), "Named actors, by name."),
    batchers: option(z.record(nameSchema, batcherOptions.schema), "Named batchers, by name."),
    clusters: option(z.record(declaredClusterName, clusterOptions.schema), "Ray and Slurm clusters, by name."),
    jobs: option(retentionOptions.schema, "How long jobs are kept once they have ended. An array counts as one job."),
    http: option(httpOptions.schema, "The HTTP front door."),
  },
}).schema;

export type Config = z.output<typeof configSchema>;
export type HttpConfig = z.output<typeof httpOptions.schema>;

/** The JSON Schema with which editors check and complete `troupe.json`. */
export function configJsonSchema(): z.core.JSONSchema.BaseSchema {
  return z.toJSONSchema(configSchema, { target: "draft-7", io: "input", metadata: descriptions });
}
