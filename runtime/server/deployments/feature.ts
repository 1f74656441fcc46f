import { settlesWithin } from "../../base/deferred";
import type { deploymentMethods } from "../../contracts/deployments/methods";
import type { ReplicaActor } from "../actors/feature";
import type { Feature } from "../feature";
import type { Services } from "../services";
import type { Revision } from "../store/records";
import type { KeptValues } from "../values/kept-values";
import { Applications } from "./applications";
import { CallerQueues } from "./caller-queues";
import { planApplications } from "./declared";
import { Deployer } from "./deployer";
import { followFiles, refreshFiles } from "./edited-files";
import { Rollbacks } from "./rollbacks";
import { describeUndeclared, untilTrialsEnd } from "./serve-start";

/** How long a request for the status waits for a look at what `files` names. */
const FILES_WAIT_MS = 1000;

/** Applications, their deployments, and the HTTP front door. */
export function deploymentsFeature(
  services: Services,
  kept: KeptValues,
  applications: Applications,
): Feature<typeof deploymentMethods> {
  const { changes, debuggers, store } = services;
  const deployer = new Deployer(services, applications);
  const rollbacks = new Rollbacks(services, applications);
  const targets = (): Revision[] => applications.deployments.map(({ record }) => record.target);
  const noticeEditedFiles = async (revisions: Revision[]): Promise<void> => {
    await settlesWithin(refreshFiles(services, revisions, "asked"), FILES_WAIT_MS);
  };
  const callerQueues = new CallerQueues(changes);
  return {
    handlers: {
      "deployments.deploy": (request, session) => kept.during([request.args], () => deployer.deploy(request, session)),
      "deployments.definition": ({ name }) => deployer.definition(name),
      "deployments.update": (request, session) =>
        kept.during([request.args ?? ""], () => deployer.update(request, session), { isRenewal: true }),
      "deployments.redeploy": (request, session) => deployer.redeploy(request, session),
      "deployments.scale": (request, session) => deployer.scale(request, session),
      "deployments.previewRollback": ({ name }) => rollbacks.preview(name),
      "deployments.rollback": (request, { signal }) => rollbacks.rollBack(request, signal),
      "deployments.sources": () => deployer.sources(),
      "deployments.find": (request) => applications.find(request),
      "deployments.status": async ({ name }) => {
        await noticeEditedFiles([...(applications.all.get(name)?.plan.deployments.values() ?? [])]);
        return applications.info(name);
      },
      "deployments.settled": (request, { signal }) => applications.settled(request, signal),
      "deployments.delete": async ({ name }, { signal }) => ({ warnings: await applications.delete(name, signal) }),
      "deployments.queued": (request, session) =>
        callerQueues.set(applications.deployment(request), session, request.queued),
      "deployments.access": () => applications.frontDoorAccess,
      "deployments.routes": async (request, session) => {
        const table = await changes.until(() => {
          const latest = applications.deployment(request).routingTable();
          return latest.revision !== request.after && latest;
        }, session.signal);
        // If the caller is being debugged, the debugger has to attach to the replicas before a request reaches them.
        const actors = applications.deployment(request).replicas.map(({ actor }) => actor);
        await debuggers.use(session, actors);
        return table;
      },
    },
    begin: () => followFiles(services, targets),
    impairment: () => (applications.all.size > 0 ? applications.frontDoorAddress.impairment : undefined),
    statusReady: () => noticeEditedFiles(targets()),
    status: () => ({ applications: applications.status() }),
    logsOf: (name) => applications.logsOf(name),
    allLogs: () => applications.allLogs(),
    planConfig: (config, session) => planApplications(config, services.workspace.root, applications, deployer, session),
    bundlesInUse() {
      const records = store.all("applications").flatMap(({ deployments }) => deployments);
      const earlier = store.all("applications").flatMap(({ history = [] }) => history);
      const revisions = [
        ...records.flatMap(({ target, lastGood }) => [target, lastGood ?? target]),
        ...earlier.flatMap(({ deployments }) => deployments.map(({ target }) => target)),
      ];
      return [
        ...revisions.map(({ replicaConfig }) => replicaConfig.code.bundle),
        ...applications.deployments.flatMap(({ failedRequests }) => failedRequests.bundles),
      ];
    },
    untilTried: () => untilTrialsEnd(services, applications),
    describeUndeclared: () => describeUndeclared(services, applications),
    drain: (deadline) => applications.drain(deadline),
    describeDrain: () => applications.describeDrain(),
    stop: (deadline) => applications.reportUnanswered(deadline),
    close: () => applications.closeFrontDoor(),
  };
}

/** The live replicas, under the names by which they can be looked up as actors. */
export function replicasAsActors(applications: Applications): ReplicaActor[] {
  const replicas = applications.deployments.flatMap((deployment) => deployment.replicas);
  return replicas
    .filter(({ actor }) => !actor.death)
    .map(({ name, actor }) => ({ name: name.actorName, id: actor.spec.id }));
}
