import type { Method, Result } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import type { Handlers, Session } from "../control/session";
import type { Features } from "../features";
import type { Services } from "../services";
import type { Deployment } from "./deployment";

/** What the control requests about deployments do. */
export function deploymentHandlers(
  { applications, deployer }: Features,
  { changes, debuggers }: Services,
): Pick<Handlers, Extract<Method, `deployments.${string}`>> {
  const disowners = new WeakMap<Deployment, Map<Session, () => void>>();

  /** A caller's queue counts until it says that it is empty, or goes. */
  function setQueue(deployment: Deployment, session: Session, queued: number): void {
    const bySession = disowners.get(deployment) ?? new Map<Session, () => void>();
    disowners.set(deployment, bySession);
    bySession.get(session)?.();
    bySession.delete(session);
    deployment.traffic.setQueue(session, queued > 0 ? () => queued : undefined);
    if (queued > 0) {
      bySession.set(
        session,
        session.own(() => setQueue(deployment, session, 0)),
      );
    }
    deployment.autoscaler?.wake();
    changes.notify();
  }

  return {
    "deployments.deploy": (request, { name }) => deployer.deploy(request, name),
    "deployments.redeploy": (request, { name }) => deployer.redeploy(request, name),
    "deployments.scale": (request) => deployer.scale(request),
    "deployments.sources": () => deployer.sources(),
    "deployments.find": (request) => applications.find(request),
    "deployments.status": ({ name }) => applications.info(name),
    "deployments.settled": (request, { signal }) => applications.settled(request, signal),
    "deployments.delete": ({ name }) => applications.delete(name),
    "deployments.queued": (request, session) => setQueue(applications.deployment(request), session, request.queued),
    "deployments.routes": async (request, session) => {
      const table = await changes.until(() => {
        const latest = applications.deployment(request).routingTable();
        return latest.revision !== request.after && latest;
      }, session.signal);
      await debuggers.use(
        session,
        applications.deployment(request).replicas.map(({ actor }) => actor),
      );
      return table;
    },
  };
}

/** Replicas can be looked up as actors, in a namespace of their own. */
export function replicaActors({ applications }: Features): { name: string; id: string }[] {
  return applications.deployments.flatMap(({ replicas }) =>
    replicas.flatMap(({ name, actor }) => (actor.death ? [] : { name: name.actorName, id: actor.spec.id })),
  );
}

export function replicaActor(features: Features, name: string): Result<"actors.get"> {
  const found = replicaActors(features).find((replica) => replica.name === name);
  if (!found) throw troupeError("ACTOR_NOT_FOUND", `No replica is named "${name}".`);
  return { id: found.id, label: name };
}
