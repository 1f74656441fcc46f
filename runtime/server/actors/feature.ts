import type { actorMethods } from "../../contracts/actors/methods";
import type { Config } from "../../contracts/config";
import { REPLICA_NAMESPACE, ReplicaName } from "../../contracts/deployments/replica-name";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import { Session } from "../control/session";
import { Declarations, declaredCode } from "../declarations";
import type { ConfigPlan, Feature } from "../feature";
import type { Services } from "../services";
import { ActorRegistry } from "./registry";

/** A replica that is alive, under the name by which it can be looked up as an actor. */
export interface ReplicaActor {
  readonly name: string;
  readonly id: string;
}

/** Users' actors and families. Replicas can be looked up among them, in a namespace of their own. */
export function actorsFeature(services: Services, replicas: () => ReplicaActor[]): Feature<typeof actorMethods> {
  const { supervisor, debuggers } = services;
  const registry = new ActorRegistry(services);
  return {
    handlers: {
      "actors.spawn": (request, session) => registry.spawn(request, session),
      "actors.family": (request, session) => registry.family(request, session),
      "actors.get": (request) => {
        const isReplica = request.namespace === REPLICA_NAMESPACE && ReplicaName.isReplicaName(request.name);
        return isReplica ? findReplica(replicas(), request.name) : registry.get(request);
      },
      "actors.list": () => [
        ...registry.liveNames(),
        ...replicas().map(({ name }) => ({ name, namespace: REPLICA_NAMESPACE })),
      ],
      "actors.name": (request) => registry.giveName(request),
      "actors.kill": (request) => registry.kill(request),
      "actors.reload": ({ actor }) => registry.reload(actor),
      "actors.reset": ({ actor }) => registry.reset(actor),
      "actors.locate": async ({ id, callerPid }, session) => {
        const debugged = debuggers.watchOf(session) && supervisor.find(id);
        if (debugged) await debuggers.use(session, [debugged]);
        return supervisor.locate(id, session.signal, callerPid);
      },
      "actors.fate": ({ id, incarnation }) => supervisor.fate(id, incarnation),
    },
    status: () => ({ actors: registry.status() }),
    logsOf: (name, namespace) => registry.logsOf(name, namespace),
    planConfig: (config, session) => planActors(config, services, registry, session),
    bundlesInUse: () => supervisor.bundlesInUse(),
  };
}

function findReplica(replicas: readonly ReplicaActor[], name: string): ActorIdentity {
  const found = replicas.find((replica) => replica.name === name);
  if (!found) throw troupeError("ACTOR_NOT_FOUND", `No replica is named "${name}".`);
  return { id: found.id, label: name };
}

async function planActors(
  { actors = {} }: Config,
  { workspace, store }: Services,
  registry: ActorRegistry,
  session: Session,
): Promise<ConfigPlan> {
  const steps: (() => Promise<string>)[] = [];
  for (const [name, { target, args, ...options }] of Object.entries(actors)) {
    const code = declaredCode(workspace.root, target, args);
    steps.push(
      await registry.declare({ ...code, options: { ...options, name }, namespace: DEFAULT_NAMESPACE }, session),
    );
  }
  const declarations = new Declarations(store, "actor");
  return {
    declared: { actors: Object.keys(actors) },
    async apply() {
      for (const createOrUpdate of steps) await declarations.add(await createOrUpdate());
      return [];
    },
    async prune() {
      const notes: string[] = [];
      for (const id of declarations.stale()) {
        const actor = registry.status().find((info) => info.id === id);
        if (actor) {
          await registry.kill({ actor: { id }, noRestart: true });
          notes.push(`Removed actor "${actor.name ?? id}".`);
        }
        await declarations.forget(id);
      }
      return notes;
    },
  };
}
