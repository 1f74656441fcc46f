import * as z from "zod/mini";
import { actorOptions, familyOptions } from "./actors/options";
import { batcherOptions } from "./batchers/options";
import { clusterOptions } from "./cluster/config";
import { deploymentName, deploymentOptions, httpOptions, oneWayToScale, route } from "./deployments/options";
import { retentionOptions } from "./jobs/options";
import { clusterName } from "./options/common";
import { descriptions, option, optionSet, required } from "./options/option-set";
import { nameSchema, nonEmptyText } from "./options/schemas";
import { PLACEHOLDER_PATTERN } from "./placeholders";
import { scheduleOptions } from "./schedules/options";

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

/** The only argument of a member's constructor is its key. */
const declaredFamily = optionSet({
  extends: [familyOptions.omit("name"), declaredCode.omit("args")],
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
    families: option(z.record(nameSchema, declaredFamily.schema), "Families of actors, by name."),
    batchers: option(z.record(nameSchema, batcherOptions.schema), "Named batchers, by name."),
    schedules: option(z.record(nameSchema, scheduleOptions.schema), "Jobs that run at set times, by name."),
    clusters: option(z.record(declaredClusterName, clusterOptions.schema), "Ray and Slurm clusters, by name."),
    jobs: option(retentionOptions.schema, "How long jobs are kept once they have ended. An array counts as one job."),
    http: option(httpOptions.schema, "The HTTP front door."),
  },
}).schema;

/** The content of `troupe.json`, with its placeholders resolved. */
export type ConfigSections = z.output<typeof configSchema>;

export interface Config extends ConfigSections {
  readonly written: WrittenConfig;
}

/** `troupe.json` as it is written. A placeholder may stand for any value, so only its names can be relied on. */
export interface WrittenConfig extends Partial<Record<keyof ConfigSections, unknown>> {
  readonly applications?: Record<string, { readonly route?: string; readonly deployments: Record<string, object> }>;
  readonly actors?: Record<string, object>;
  readonly families?: Record<string, object>;
  readonly batchers?: Record<string, object>;
  readonly schedules?: Record<string, object>;
}

export type HttpConfig = z.output<typeof httpOptions.schema>;

/** The JSON Schema with which editors check and complete `troupe.json`. */
export function configJsonSchema(): z.core.JSONSchema.BaseSchema {
  const schema = z.toJSONSchema(configSchema, { target: "draft-7", io: "input", metadata: descriptions });
  allowPlaceholders(schema);
  return schema;
}

/** Each value keeps its own type in first place, and its choices, since an editor completes it from those. */
function allowPlaceholders(schema: z.core.JSONSchema.BaseSchema): void {
  const { type, properties = {}, additionalProperties, items, anyOf = [] } = schema;
  for (const child of [...Object.values(properties), additionalProperties, items, ...anyOf].flat()) {
    if (typeof child === "object") allowPlaceholders(child);
  }
  if (type === "number" || type === "integer" || type === "boolean") {
    const patternErrorMessage = `Incorrect type. Expected "${type}", or a placeholder such as "\${env:NAME}".`;
    Object.assign(schema, { type: [type, "string"], pattern: `^${PLACEHOLDER_PATTERN}$`, patternErrorMessage });
  } else if (type === "string") {
    const rules = Object.entries(schema).filter(([key]) => ["enum", "pattern", "format", "allOf"].includes(key));
    for (const [key] of rules) Reflect.deleteProperty(schema, key);
    if (rules.length > 0) schema.anyOf = [Object.fromEntries(rules), { pattern: PLACEHOLDER_PATTERN }];
  }
}
