import type { actorMethods } from "../../contracts/actors/methods";
import { REPLICA_NAMESPACE, ReplicaName } from "../../contracts/deployments/replica-name";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import type { Feature } from "../feature";
import type { Services } from "../services";
import { actorWithPlaceholders } from "../store/placeholder-values";
import type { KeptValues } from "../values/kept-values";
import { DeclaredActors } from "./declared";
import { declaredSources, differsFromFile } from "./declared-records";
import { FamilyFinder } from "./family-finder";
import { ActorRegistry } from "./registry";
import { ActorReloader } from "./reloader";
import { ActorResetter } from "./resetter";
import { ActorRestarter } from "./restarter";
import { checkAnswers } from "./silence";
import { ActorSpawner } from "./spawner";

/** A replica that is alive, under the name by which it can be looked up as an actor. */
export interface ReplicaActor {
  readonly name: string;
  readonly id: string;
}

/** Users' actors and families. Replicas can be looked up among them, in a namespace of their own. */
export function actorsFeature(
  services: Services,
  kept: Pick<KeptValues, "during">,
  replicas: () => ReplicaActor[],
): Feature<typeof actorMethods> {
  const { supervisor, debuggers } = services;
  const registry = new ActorRegistry(services);
  const spawner = new ActorSpawner(services, registry);
  const reloader = new ActorReloader(services, registry);
  const resetter = new ActorResetter(services, registry);
  const restarter = new ActorRestarter(services, registry, reloader);
  const families = new FamilyFinder(services, registry, spawner, restarter);
  const declared = new DeclaredActors(services, registry, spawner, reloader);
  return {
    handlers: {
      "actors.spawn": (request, session) =>
        kept.during([request.args], () => spawner.spawn(request, session), {
          isRenewal: request.replaces !== undefined,
        }),
      "actors.family": (request, session) => families.find(request, session),
      "actors.get": (request) => {
        const isReplica = request.namespace === REPLICA_NAMESPACE && ReplicaName.isReplicaName(request.name);
        return isReplica ? findReplica(replicas(), request.name) : registry.get(request);
      },
      "actors.list": () => [
        ...registry.liveNames(),
        ...replicas().map(({ name }) => ({ name, namespace: REPLICA_NAMESPACE })),
      ],
      "actors.listEnded": () => registry.ended(),
      "actors.registration": ({ id }) => {
        const { args, given } = actorWithPlaceholders(registry.known({ id }).record);
        return { args, options: given };
      },
      "actors.edits": ({ id }) => {
        const registered = registry.known({ id });
        return {
          isCodeEdited: restarter.wouldRunOldCode(registered),
          isDeclaredDifferently: differsFromFile(registered.record, services),
        };
      },
      "actors.declaredSources": () => declaredSources(services),
      "actors.name": (request, { signal }) => spawner.giveName(request, signal),
      "actors.release": ({ id }, session) => registry.release(id, session),
      "actors.kill": (request) => registry.kill(request),
      "actors.reload": ({ actor }, { signal }) => restarter.reload(actor, signal),
      "actors.restart": ({ actor }, { signal }) => restarter.restart(actor, signal),
      "actors.reset": ({ actor }, { signal }) => resetter.reset(actor, signal),
      "actors.resetMember": (request, session) => resetter.resetMember(request, session),
      "actors.check": async ({ actor }) => {
        // The supervisor also knows the ids of replicas.
        const found = "id" in actor ? supervisor.find(actor.id) : registry.directory.find(actor)?.actor;
        if (found) await checkAnswers(found);
      },
      "actors.locate": async ({ id, callerPid }, session) => {
        // If the caller is being debugged, the debugger has to attach to the actor before the first call reaches it.
        const actor = supervisor.find(id);
        if (actor && debuggers.watchOf(session)) await debuggers.use(session, [actor]);
        return supervisor.locate(id, session.signal, callerPid);
      },
      "actors.fate": ({ id, incarnation }) => supervisor.fate(id, incarnation),
    },
    status: () => ({ actors: registry.status() }),
    statusReady: () => supervisor.checkWorkers(),
    logsOf: (name, namespace) => registry.logsOf(name, namespace),
    planConfig: (config, session) => declared.plan(config, session),
    bundlesInUse: () => [...supervisor.bundlesInUse(), ...registry.bundlesInUse()],
    tidy: () => Promise.resolve(registry.tidy()),
  };
}

function findReplica(replicas: readonly ReplicaActor[], name: string): ActorIdentity {
  const found = replicas.find((replica) => replica.name === name);
  if (!found) throw troupeError("ACTOR_NOT_FOUND", `No replica is named "${name}".`);
  return { id: found.id, label: name };
}
