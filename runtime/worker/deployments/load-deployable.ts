import cluster from "node:cluster";
import { readFileSync } from "node:fs";
import { Server as HttpServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { isClass, methodsOf } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { type CodeRef, exportNotFound, formatTarget } from "../../contracts/target";
import { userCodeFailed } from "../../rpc/user-errors";
import { loadExports } from "../../sdk/hosting";
import { isHonoServerOf, NOT_PLAIN_HTTP, type ServerApp, serverAppOf, whyNotServable } from "./servers/frameworks";
import { ListenWatch } from "./servers/listen-watch";
import { NodeServer, type ServerHost } from "./servers/node-server";
import { TakeOver, watchFastifyApps } from "./servers/take-over";

/** How long a file gets to listen. This ends before the runtime's own limit on a load. */
const LISTEN_LIMIT_S = 50;
/** The limit where the file's `listen()` may well never come: it exports a class, or its app and a conditional start. */
const SHORT_LISTEN_LIMIT_S = 5;

/** What a deployment's target has turned out to be. */
export interface Deployable {
  /** The class, function or object whose methods handles call. An exported server gives an empty object. */
  readonly exported: unknown;
  /** If present, this takes the HTTP requests, in place of a `fetch` method. */
  readonly server: NodeServer | undefined;
  /** The fixed ports that the file's other HTTP servers have opened so far. */
  readonly ownPorts: readonly number[];
  /** Whether the file has a conditional `listen()` for its exported app, and has not come to it. */
  readonly hasSkippedListen?: boolean | undefined;
}

/**
 * Loads a deployment's target, and takes over its server if it has one: the exported server or, where nothing is exported
 * to take requests, the first server to listen. Throws for what cannot be served. A process calls this once.
 */
export async function loadDeployable(path: string, code: CodeRef, host: ServerHost): Promise<Deployable> {
  const watch = new ListenWatch();
  const ownSignalHandlers = process.listeners("SIGTERM");
  const serve = (app?: ServerApp): NodeServer =>
    new NodeServer(checkedTakeOver(watch, app, code), host, ownSignalHandlers);
  const { ownPorts } = watch;
  watchFastifyApps();
  if (code.isProgram) cluster.fork = refuseFork;
  const exports = await loadExports(path, code);
  const exported = await settledExport(exports, code);
  const refusal = whyNotServable(exported);
  if (refusal) throw troupeError("INVALID_TARGET", `${formatTarget(code)} ${refusal}`);

  const exportedApp = serverAppOf(exported, watch);
  const app = exportedApp ?? appAmongCommonJsExports(exported, exports, watch);
  if (app) {
    watch.decide((server) => app.isServedBy(server));
    await untilAppListens(path, code, watch, host);
    const hasSkippedListen = code.isProgram && watch.taken.length === 0;
    return { exported: exportedApp ? {} : exported, server: serve(app), ownPorts, hasSkippedListen };
  }
  const isHandler = code.isProgram ? isClass(exported) || "fetch" in Object(exported) : hasMethodsToCall(exported);
  if (isHandler) {
    watch.decide((server) => isHonoServerOf(exported, server, watch));
    return { exported, server: watch.taken.length > 0 ? serve() : undefined, ownPorts };
  }
  if (code.exportName !== "default") throw nothingToDeploy(code, exports, "");

  watch.decide((server) => watch.taken.length === 0 && !watch.nestGateways.has(server));
  const limitS = Object.values(exports).some(isClass) ? SHORT_LISTEN_LIMIT_S : LISTEN_LIMIT_S;
  const outcome = await untilTaken(watch, host, limitS);
  const forHandles = typeof exported === "object" && exported !== null ? exported : {};
  if (outcome === "taken") return { exported: forHandles, server: serve(), ownPorts };
  const when = outcome === "late" ? ` within ${limitS} s` : "";
  throw nothingToDeploy(code, exports, ` No HTTP server of the file has called listen()${when} either.`);
}

/** A file may listen once it has reached its database, and until then its app is not ready for requests. */
async function untilAppListens(path: string, code: CodeRef, watch: ListenWatch, host: ServerHost): Promise<void> {
  if (watch.taken.length > 0) return;
  if (code.mustListen) {
    const outcome = await untilTaken(watch, host, LISTEN_LIMIT_S);
    if (outcome === "taken") return;
    const when = outcome === "late" ? ` within ${LISTEN_LIMIT_S} s` : "";
    throw troupeError("INVALID_TARGET", `The start-up of ${code.file} has not come to its listen()${when}.`);
  }
  if (readFileSync(path, "utf8").includes(".listen(")) await untilTaken(watch, host, SHORT_LISTEN_LIMIT_S);
}

/** An export may be a promise of what to deploy. */
async function settledExport(exports: Record<string, unknown>, code: CodeRef): Promise<unknown> {
  try {
    return await exports[code.exportName];
  } catch (cause) {
    throw userCodeFailed("LOAD_FAILED", `Loading ${code.file}`, cause);
  }
}

/** `module.exports = { app, server }` is a list of named exports, although it also counts as the default export. */
function appAmongCommonJsExports(
  exported: unknown,
  exports: Record<string, unknown>,
  watch: ListenWatch,
): ServerApp | undefined {
  if (typeof exported !== "object" || exported === null || "fetch" in exported) return undefined;
  const named = Object.entries(exported).filter(([name, value]) => exports[name] === value);
  return named.map(([, value]) => serverAppOf(value, watch)).find((app) => app !== undefined);
}

function hasMethodsToCall(value: unknown): boolean {
  return typeof value === "function" || (typeof value === "object" && value !== null && methodsOf(value).length > 0);
}

async function untilTaken(watch: ListenWatch, host: ServerHost, limitS: number): Promise<"taken" | "idle" | "late"> {
  if (watch.taken.length > 0) return "taken";
  const waits = new AbortController();
  try {
    return await Promise.race([
      watch.whenTaken.then(() => "taken" as const),
      host.untilIdle(waits.signal).then(() => "idle" as const),
      sleep(limitS * 1000, "late" as const, { signal: waits.signal, ref: false }),
    ]);
  } finally {
    waits.abort();
  }
}

/** Serving an HTTPS server's handler without its TLS would drop its checks of clients' certificates, so that is refused. */
function checkedTakeOver(watch: ListenWatch, app: ServerApp | undefined, code: CodeRef): TakeOver {
  if (watch.taken.every(({ server }) => server instanceof HttpServer)) return new TakeOver(watch, app);
  throw troupeError("INVALID_TARGET", `The server of ${formatTarget(code)} ${NOT_PLAIN_HTTP}`);
}

function nothingToDeploy(code: CodeRef, exports: Record<string, unknown>, aboutListening: string): Error {
  if (!Object.hasOwn(exports, code.exportName)) {
    const error = exportNotFound(code, Object.keys(exports));
    error.message += aboutListening;
    return error;
  }
  if (code.isProgram) return troupeError("INVALID_TARGET", `${code.file} exports no server.${aboutListening}`);
  const advice = "Export a server, a class, an object with a fetch method, or a function that takes a Request.";
  return troupeError("INVALID_TARGET", `${formatTarget(code)} cannot be deployed. ${advice}${aboutListening}`);
}

function refuseFork(): never {
  const message =
    "node:cluster cannot start processes in a replica. Listen in this process, and set numReplicas instead.";
  throw troupeError("INVALID_TARGET", message);
}
