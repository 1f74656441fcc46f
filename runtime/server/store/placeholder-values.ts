// The one place at which the values of placeholders leave the records and come back. `../unresolved.ts` has the idea.
//
// Only what may be a secret is taken out. Any other option keeps its latest value on disk too, so that a record whose
// variable is missing still has its shape, and can be shown, changed and deleted.
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import { batcherOptions } from "../../contracts/batchers/options";
import { deploymentOptions } from "../../contracts/deployments/options";
import { overlay } from "../../contracts/options/check";
import type { DeploymentOptions } from "../../contracts/options/types";
import { encodeArguments } from "../../contracts/values/encode-arguments";
import { processOptions, settingsOf } from "../deployments/settings";
import { type Values, valuesOf, writtenDataOf } from "../unresolved";
import type {
  ActorRecord,
  ActorUpdate,
  ApplicationRecord,
  ApplicationVersion,
  BatcherRecord,
  Revision,
  State,
} from "./records";

/** The state as it is written to disk. */
export function withPlaceholders(state: State): State {
  return {
    ...state,
    applications: state.applications.map((application) => mapRevisions(application, revisionWithPlaceholders)),
    actors: state.actors.map((actor) => mapUpdates(actor, actorWithPlaceholders)),
  };
}

/** The state as this runtime's environment has it. A record that lacks a variable stays as it was stored. */
export function withValues(state: State, warn: (message: string) => void): State {
  return {
    ...state,
    applications: applicationsWithValues(state.applications, warn),
    actors: state.actors.map((actor) => mapUpdates(actor, actorWithValues)),
    batchers: state.batchers.map(batcherWithValues),
  };
}

export function revisionWithPlaceholders(revision: Revision): Revision {
  return revision.unresolved ? revisionWith(revision, writtenDataOf(revision)) : revision;
}

export function revisionWithValues(revision: Revision): Revision {
  const values = valuesOf(deploymentOptions, revision);
  return values ? revisionWith(revision, values) : revision;
}

export function actorWithPlaceholders<Actor extends ActorUpdate>(actor: Actor): Actor {
  return actor.unresolved ? actorWith(actor, writtenDataOf(actor)) : actor;
}

function actorWithValues<Actor extends ActorUpdate>(actor: Actor): Actor {
  const values = valuesOf(actorOrFamilyOptions, actor);
  return values ? actorWith(actor, values) : actor;
}

function batcherWithValues(batcher: BatcherRecord): BatcherRecord {
  const { options, unresolved } = batcher;
  return { ...batcher, options: { ...options, ...valuesOf(batcherOptions, { given: options, unresolved }) } };
}

function applicationsWithValues(stored: ApplicationRecord[], warn: (message: string) => void): ApplicationRecord[] {
  const moved = stored.map((application) => {
    const history = application.history?.map(withRouteValue);
    return mapRevisions({ ...withRouteValue(application), ...(history && { history }) }, revisionWithValues);
  });
  // A renamed application shares its route with its successor.
  const routes = moved.filter(({ successor }) => successor === undefined).map(({ endpoint }) => endpoint.route);
  const contested = routes.find((route, index) => routes.indexOf(route) < index);
  if (contested === undefined) return moved;
  warn(`The runtime's variables give two applications the route ${contested}, so all routes stay as they were.`);
  return stored.map((application) => mapRevisions(application, revisionWithValues));
}

/** A route's placeholder is kept with the ingress, and counts until the application is given another route. */
function withRouteValue<Version extends ApplicationVersion>(version: Version): Version {
  const { endpoint, deployments } = version;
  const ingress = deployments.find(({ name }) => name === endpoint.ingress)?.target;
  const route = ingress?.given.route === endpoint.route ? valuesOf(deploymentOptions, ingress)?.route : undefined;
  return route === undefined ? version : { ...version, endpoint: { ...endpoint, route } };
}

function mapRevisions(application: ApplicationRecord, change: (revision: Revision) => Revision): ApplicationRecord {
  const deployments = application.deployments.map((deployment) => {
    const { target, lastGood } = deployment;
    return { ...deployment, target: change(target), ...(lastGood && { lastGood: change(lastGood) }) };
  });
  const history = application.history?.map((version) => ({
    ...version,
    deployments: version.deployments.map((deployment) => ({ ...deployment, target: change(deployment.target) })),
  }));
  return { ...application, deployments, ...(history && { history }) };
}

function mapUpdates(actor: ActorRecord, change: <Update extends ActorUpdate>(update: Update) => Update): ActorRecord {
  const { pendingUpdate } = actor;
  return { ...change(actor), ...(pendingUpdate && { pendingUpdate: change(pendingUpdate) }) };
}

function revisionWith(revision: Revision, { args, ...values }: Values<DeploymentOptions>): Revision {
  const { deploymentConfig, replicaConfig } = revision;
  const options = overlay<DeploymentOptions>({ ...deploymentConfig, ...replicaConfig.actorOptions }, values);
  // The stored rules of autoscaling include the bounds that `numReplicas: "auto"` has added.
  const isAutoscaled = deploymentConfig.autoscaling !== undefined && typeof values.numReplicas !== "number";
  if (isAutoscaled) options.autoscaling = { ...deploymentConfig.autoscaling, ...values.autoscaling };
  else delete options.autoscaling;
  return {
    ...revision,
    given: { ...revision.given, ...values },
    deploymentConfig: settingsOf(options),
    replicaConfig: {
      ...replicaConfig,
      args: args ? encodeArguments(args) : replicaConfig.args,
      actorOptions: processOptions.select(options),
    },
  };
}

function actorWith<Actor extends ActorUpdate>(actor: Actor, { args, ...values }: Values<ActorUpdate["given"]>): Actor {
  return {
    ...actor,
    args: args ? encodeArguments(args) : actor.args,
    given: { ...actor.given, ...values },
    options: overlay(actor.options, values),
  };
}
