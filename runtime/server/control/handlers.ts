import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import type { LogSource, Params } from "../../contracts/control";
import { REPLICA_NAMESPACE, ReplicaName } from "../../contracts/deployments/replica-name";
import { troupeError } from "../../contracts/errors/errors";
import { PROTOCOL_VERSION, VERSION } from "../../contracts/version";
import { clusterHandlers } from "../cluster/handlers";
import { applyConfig } from "../declared";
import { deploymentHandlers, replicaActor, replicaActors } from "../deployments/handlers";
import type { Features } from "../features";
import { POOL_LOG } from "../pool/pool-leases";
import type { Services } from "../services";
import type { Handlers, Session } from "./session";
import { pushStatus } from "./status-feed";

/** How long a status waits for batchers that are still reading their journals, rather than show them as empty. */
const BATCHERS_START_MS = 3000;

export interface RuntimeControls {
  greeted(session: Session): Promise<void>;
  stop(): void;
}

/** What each control request does. */
export function controlHandlers(features: Features, services: Services, runtime: RuntimeControls): Handlers {
  const { actors, pool, applications, batchers, pipelines, jobs } = features;
  const { supervisor, debuggers, workspace, changes, logs, clusters } = services;
  const batchersStarted = (): Promise<void> => batchers.started(AbortSignal.timeout(BATCHERS_START_MS)).catch(ignore);

  const configLock = new KeyedLock();

  function findLogs({ name, namespace }: Params<"logs.find">): LogSource[] {
    const sources = [
      ...actors.logsOf(name, namespace),
      ...[applications, batchers, jobs].flatMap((feature) => feature.logsOf(name)),
    ];
    // Something of the user's may have one of these names too, and then both are shown.
    if (name === "runtime") sources.push({ label: sources.length > 0 ? "Troupe" : "", path: workspace.runtimeLog });
    if (name === POOL_LOG) sources.push({ label: sources.length > 0 ? "Troupe" : "", path: logs.path(POOL_LOG) });
    if (sources.length > 0) return sources;
    const message = `Nothing is called "${name}". Name an actor, application, deployment, replica, batcher or job, or "pool" or "runtime".`;
    throw troupeError("LOG_NOT_FOUND", message);
  }

  return {
    async hello({ role, pid, debugWatch, tokens = {} }, session) {
      clusters.learnTokens(tokens);
      debuggers.greeted(Object.assign(session, { role, pid, debugWatch }));
      await runtime.greeted(session);
      return { pid: process.pid, version: VERSION, protocol: PROTOCOL_VERSION, stateFolder: workspace.stateFolder };
    },
    "runtime.stop": () => runtime.stop(),
    "status.get": () => batchersStarted().then(() => features.status()),
    "status.subscribe": (_, session) => {
      pushStatus(session, changes, () => features.status());
      return features.status();
    },
    "dashboard.get": ({ sinceMs }) => features.history.since(sinceMs),
    "logs.find": findLogs,

    "actors.spawn": (request, session) => actors.spawn(request, session),
    "actors.family": (request, session) => actors.family(request, session),
    "actors.get": (request) =>
      request.namespace === REPLICA_NAMESPACE && ReplicaName.isReplicaName(request.name)
        ? replicaActor(features, request.name)
        : actors.get(request),
    "actors.list": () => [
      ...actors.liveNames(),
      ...replicaActors(features).map(({ name }) => ({ name, namespace: REPLICA_NAMESPACE })),
    ],
    "actors.name": (request) => actors.giveName(request),
    "actors.kill": (request) => actors.kill(request),
    "actors.reload": ({ actor }) => actors.reload(actor),
    "actors.reset": ({ actor }) => actors.reset(actor),
    "actors.locate": async ({ id, callerPid }, session) => {
      const actor = debuggers.watchOf(session) && supervisor.find(id);
      if (actor) await debuggers.use(session, [actor]);
      return supervisor.locate(id, session.signal, callerPid);
    },
    "actors.fate": ({ id, incarnation }) => supervisor.fate(id, incarnation),

    "pool.freeze": ({ target }, session) => pool.freeze(target, session),
    "pool.lease": (request, session) => pool.lease(request, session),
    "pool.release": (request) => pool.release(request),

    ...deploymentHandlers(features, services),
    "config.apply": (_, session) => configLock.run("", () => applyConfig(features, services, session)),

    "batchers.create": (request, { signal }) => batchers.create(request, signal),
    "batchers.get": ({ name }) => batchers.get(name),
    "batchers.list": () => batchersStarted().then(() => batchers.status()),
    "batchers.delete": ({ name }) => batchers.delete(name),
    "pipelines.report": (info, session) => pipelines.report(info, session),
    "pipelines.cancel": ({ id }) => pipelines.cancel(id),
    "pipelines.remove": ({ id }) => pipelines.remove(id),

    ...jobs.handlers(),
    ...clusterHandlers(clusters),

    "debug.begin": (request, session) => debuggers.begin(request, session, supervisor.living()),
    "debug.next": ({ watch }) => debuggers.get(watch).next(),
    "debug.ready": ({ watch, pid }) => debuggers.get(watch).ready(pid),
    "debug.left": ({ watch, pid }) => debuggers.get(watch).left(pid),
    "debug.end": ({ watch }) => debuggers.end(watch),
  };
}
