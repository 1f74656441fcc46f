import { settlesWithin } from "../../base/deferred";
import { currentNode, offerNode } from "../../base/node-executable";
import { controlMethods, type Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import type { LogSource, runtimeMethods } from "../../contracts/runtime";
import type { RuntimeInfo, Status } from "../../contracts/status";
import { PROTOCOL_REVISION, PROTOCOL_VERSION, VERSION } from "../../contracts/version";
import { healthOf } from "../../views/health";
import { ConfigApplier } from "../apply-config";
import type { Feature, HandlersOf } from "../feature";
import { allLogs } from "../log-labels";
import { POOL_LOG } from "../logs";
import type { Services } from "../services";
import type { WorkerSockets } from "../workers/worker-sockets";
import type { Handlers, Session } from "./session";
import { pushStatus } from "./status-feed";

/** How long a routing table waits for a busy replica to listen again. The other replicas can serve meanwhile. */
const REPLICA_SOCKETS_MS = 3000;

/** What the handlers need of the runtime process itself. */
export interface RuntimeControls {
  readonly sockets: WorkerSockets;
  condition(): RuntimeCondition;
  /** Mends what it can of the runtime's surroundings, and brings the facts of the status up to date. */
  checkUp(): Promise<void>;
  greeted(session: Session): Promise<void>;
  stop(requester: Session): void;
}

type RuntimeCondition = Omit<RuntimeInfo, "pid" | "version" | "node">;

/** The handlers of all control methods: those of the runtime as a whole, and each feature's. */
export function controlHandlers(features: readonly Feature[], services: Services, runtime: RuntimeControls): Handlers {
  const { debuggers, workspace, changes, clusters } = services;
  const status = (): Status => statusOf(features, runtime.condition());
  const configApplier = new ConfigApplier(features, workspace.root);

  const own: HandlersOf<typeof runtimeMethods> = {
    async hello({ role, pid, debugWatch, tokens = {}, node }, session) {
      if (node) offerNode(node);
      clusters.learnTokens(tokens);
      session.role = role;
      session.pid = pid;
      session.debugWatch = debugWatch;
      debuggers.addSession(session);
      await runtime.greeted(session);
      return {
        pid: process.pid,
        version: VERSION,
        protocol: PROTOCOL_VERSION,
        revision: PROTOCOL_REVISION,
        stateFolder: workspace.stateFolder,
      };
    },
    "runtime.stop": (_, session) => runtime.stop(session),
    "status.get": async () => {
      await runtime.checkUp();
      for (const feature of features) {
        if (feature.statusReady) await feature.statusReady();
      }
      return status();
    },
    "status.subscribe": (_, session) => {
      pushStatus(session, changes, status);
      return status();
    },
    "logs.find": (request) => findLogs(features, services, request),
    "config.apply": ({ variables }, session) => configApplier.apply(session, variables),
  };
  const all = Object.assign(own, ...features.map(({ handlers }) => handlers)) as Handlers;
  const unhandled = Object.keys(controlMethods).find((method) => !Object.hasOwn(all, method));
  if (unhandled) throw new Error(`No feature in features.ts handles the control method "${unhandled}".`);
  return { ...all, ...withMendedSockets(all, runtime.sockets) };
}

/** A caller connects to a worker as soon as it has one of these answers, so the worker's socket has to be there. */
function withMendedSockets(handlers: Handlers, sockets: WorkerSockets): Partial<Handlers> {
  return {
    async "actors.locate"(params, session) {
      const location = await handlers["actors.locate"](params, session);
      await sockets.mend([location.socket]);
      return location;
    },
    async "deployments.routes"(params, session) {
      const table = await handlers["deployments.routes"](params, session);
      const names = table.replicas.map(({ actorHandle }) => actorHandle.socket);
      await settlesWithin(sockets.mend(names), REPLICA_SOCKETS_MS);
      return table;
    },
  };
}

function statusOf(features: readonly Feature[], condition: RuntimeCondition): Status {
  const node = { path: currentNode().path, version: process.versions.node };
  const runtime = { pid: process.pid, version: VERSION, node, ...condition };
  const parts = Object.assign({ runtime }, ...features.map((feature) => feature.status?.())) as Omit<Status, "health">;
  return { ...parts, health: healthOf(parts) };
}

function findLogs(
  features: readonly Feature[],
  services: Services,
  { name, namespace }: Params<"logs.find">,
): LogSource[] {
  if (name === undefined) return allLogs(features, services);
  const { workspace, logs } = services;
  const sources = features.flatMap((feature) => feature.logsOf?.(name, namespace) ?? []);
  // Something of the user's may have the name of one of Troupe's own logs, and then both are shown.
  const label = sources.length > 0 ? "Troupe" : "";
  if (name === "runtime") sources.push({ label, path: workspace.runtimeLog });
  if (name === POOL_LOG) sources.push({ label, path: logs.path(POOL_LOG) });
  if (sources.length > 0) return sources;
  const message = `Nothing is called "${name}". Name an actor, application, deployment, replica, batcher or job, a schedule that has run, the id of a pipeline, or "pool" or "runtime".`;
  throw troupeError("LOG_NOT_FOUND", message);
}
