import * as z from "zod/mini";
import { method, noParams, nothing, returns } from "../method";
import { byName, creation, targetRef } from "../params";
import type { RoutingTable } from "../routing";
import type { ApplicationDefinition } from "./definition";
import { replicaCount, route } from "./options";
import type { Rollback } from "./rollback";
import type { ApplicationInfo } from "./status";

const byDeployment = z.object({ application: z.string(), deployment: z.string() });

/** An application by its name, or one deployment of it. */
const byApplication = z.extend(byName, { deployment: z.optional(z.string()) });

export interface DeploymentName {
  readonly application: string;
  readonly deployment: string;
}

export interface SubmittedDeployment extends DeploymentName {
  /** The options that the deployment had, and has lost because they were not given again. An earlier runtime does not say. */
  readonly dropped?: readonly string[];
}

export interface DeploymentSources extends DeploymentName {
  /** The source files that the deployment was bundled from. */
  readonly files: string[];
  /** Its `files` option. */
  readonly globs?: readonly string[] | undefined;
}

/** What a client needs, besides an application's URL, to be let in by the front door. */
export interface FrontDoorAccess {
  readonly allowedHosts?: readonly string[] | undefined;
  /** The certificate that the front door shows, as PEM, if it serves HTTPS. */
  readonly certificate?: string | undefined;
}

export const deploymentMethods = {
  "deployments.deploy": method({ params: creation, result: returns<SubmittedDeployment>(), idempotent: false }),
  /** Gives `null` for a name that is not deployed, or is being deleted. */
  "deployments.definition": method({
    params: byName,
    result: returns<ApplicationDefinition | null>(),
    idempotent: true,
  }),
  /** Moves a deployment to the target as it is on disk, and keeps whatever the request does not mention. */
  "deployments.update": method({
    params: z.extend(byDeployment, {
      target: targetRef,
      args: z.optional(z.base64()),
      route: z.optional(route),
      options: z.unknown(),
      /** The names of the options to remove. */
      cleared: z.array(z.string()),
    }),
    result: nothing,
    idempotent: false,
  }),
  "deployments.redeploy": method({ params: byApplication, result: nothing, idempotent: false }),
  "deployments.scale": method({
    params: z.extend(byDeployment, { numReplicas: replicaCount }),
    result: nothing,
    idempotent: false,
  }),
  /** Says what a rollback would do now, or fails as the rollback would. */
  "deployments.previewRollback": method({ params: byName, result: returns<Rollback>(), idempotent: true }),
  /** Stores the return to the previous version, and does not wait for that to run. */
  "deployments.rollback": method({
    params: z.extend(byName, {
      /** A preview. The rollback is refused if it would now do something else. */
      confirmed: z.optional(z.unknown()),
    }),
    result: returns<Rollback>(),
    idempotent: false,
  }),
  /** The warnings say what a deadline has cut short. */
  "deployments.delete": method({
    params: byName,
    result: returns<{ readonly warnings: string[] }>(),
    idempotent: false,
  }),
  "deployments.status": method({ params: byName, result: returns<ApplicationInfo | null>(), idempotent: true }),
  "deployments.sources": method({ params: noParams, result: returns<DeploymentSources[]>(), idempotent: false }),
  /** Finds the deployment that a name stands for. The deployments of the application `near` are preferred. */
  "deployments.find": method({
    params: z.extend(byName, { application: z.optional(z.string()), near: z.optional(z.string()) }),
    result: returns<DeploymentName>(),
    idempotent: true,
  }),
  /** Waits until the application, or the one deployment, runs or has failed. */
  "deployments.settled": method({
    params: byApplication,
    result: returns<{ readonly isRunning: boolean; readonly application: ApplicationInfo }>(),
    idempotent: true,
  }),
  /** Waits until the routing table's revision differs from `after`. */
  "deployments.routes": method({
    params: z.extend(byDeployment, { after: z.string() }),
    result: returns<RoutingTable>(),
    idempotent: true,
  }),
  "deployments.access": method({ params: noParams, result: returns<FrontDoorAccess>(), idempotent: true }),
  /** Says how many requests wait in the caller for a replica. They count as load. */
  "deployments.queued": method({
    params: z.extend(byDeployment, { queued: z.int().check(z.gte(0)) }),
    result: nothing,
    idempotent: false,
  }),
};
