import { createServer, IncomingMessage, type RequestListener, Server as HttpServer, ServerResponse } from "node:http";
import { Server, Socket } from "node:net";
import { ignore } from "../../../base/deferred";
import type { ListenWatch } from "./listen-watch";

// What Troupe knows of each framework. An app is told by its shape, since Troupe has no copy of the framework to ask.
// Three checks rely on a name or a text inside a library. They hold for Koa 2 and 3, @hono/node-server 1.19 and Engine.IO 6,
// and the tests of the take-over fail if an upgrade changes that.

/** An export that is a server, or that makes one. */
export interface ServerApp {
  /** Whether a server that listens serves this app. */
  isServedBy(server: Server): boolean;
  /** Has the app listen, as its own code would. Which port it names does not matter, since none is opened. */
  listen(): unknown;
  /** The framework's own way to close, where that does more than close the server. */
  close?(): Promise<unknown>;
}

export interface Fastify {
  readonly server: Server;
  listen(options: { port: number; host: string }): Promise<unknown>;
  close(): Promise<unknown>;
}

interface Nest {
  getHttpServer(): Server;
  listen(port: number, host: string): Promise<unknown>;
  close(): Promise<unknown>;
}

interface SocketIo {
  readonly httpServer: Server | undefined;
  attach(server: Server): unknown;
}

interface Koa {
  callback(): RequestListener;
}

const HOST = "127.0.0.1";

/** Gives nothing if the value is no server or app. */
export function serverAppOf(value: unknown, watch: ListenWatch): ServerApp | undefined {
  if (value instanceof Server) return bareServer(value);
  if (hasMethods(value, "fetch")) return undefined;
  if (typeof value === "function" && hasMethods(value, "listen", "handle")) {
    return handlerApp(value as RequestListener, watch, (handler) => handler === value);
  }
  if (hasMethods(value, "listen", "callback", "createContext")) {
    return handlerApp(koaHandler(value as Koa), watch, (handler) => isCallbackOf(value as Koa, handler));
  }
  if (hasMethods(value, "listen", "inject", "addHook")) return fastify(value as Fastify);
  if (hasMethods(value, "listen", "getHttpServer", "init")) return nest(value as Nest);
  if (hasMethods(value, "attach", "of", "serveClient")) return socketIo(value as SocketIo);
  if (hasMethods(value, "handleUpgrade", "shouldHandle")) {
    const { _server: server } = value as { _server?: Server | null };
    return server ? bareServer(server) : undefined;
  }
  return undefined;
}

/** Why an export that belongs to a server cannot be served by itself. The words follow the name of the target. */
export function whyNotServable(value: unknown): string | undefined {
  if (value instanceof Server && !(value instanceof HttpServer)) return NOT_PLAIN_HTTP;
  if (hasMethods(value, "fetch") || hasMethods(value, "listen")) return undefined;
  const isExpressRouter = typeof value === "function" && hasMethods(value, "handle", "route");
  if (isExpressRouter || hasMethods(value, "routes", "allowedMethods")) {
    return "is a router, which cannot serve by itself. Deploy the app that uses it.";
  }
  if (hasMethods(value, "handleUpgrade", "shouldHandle") && !(value as { _server?: unknown })._server) {
    return "is a WebSocketServer with no server of its own. Deploy the http.Server that passes it the upgrades.";
  }
  return undefined;
}

export const NOT_PLAIN_HTTP =
  'is not a server of node:http, and Troupe takes over no HTTPS, HTTP/2 or TCP server. Use node:http, and for TLS set "http.tls" in troupe.json.';

/**
 * Whether the server is one that @hono/node-server has made for this Hono app. Its handler hides the app in a closure, so
 * the handler is sent `OPTIONS /`, which is stopped at the first thing that this app does with a request.
 */
export function isHonoServerOf(app: unknown, server: Server, watch: ListenWatch): boolean {
  const handler = watch.handlersOf(server).find((each) => String(each).includes("fetchCallback"));
  if (!handler || !hasMethods(app, "fetch", "getPath")) return false;
  const request = new IncomingMessage(new Socket());
  Object.assign(request, { method: "OPTIONS", url: "/", headers: { host: "localhost" } });
  return reaches(app as object, "getPath", () => (handler as RequestListener)(request, new ServerResponse(request)));
}

/** Engine.IO, on which socket.io runs, leaves no mark on a server but its handler. This is only used to give advice. */
export function isEngineIoHandler(handler: unknown): boolean {
  return String(handler).includes("intercepting request for path");
}

function bareServer(own: Server): ServerApp {
  return { isServedBy: (server) => server === own, listen: () => own.listen(0, HOST) };
}

/** A server that the file has made for the app is preferred to a new one, since it may have WebSockets attached. */
function handlerApp(handler: RequestListener, watch: ListenWatch, isOwn: (handler: unknown) => boolean): ServerApp {
  const made = new Set<Server>();
  const isServedBy = (server: Server): boolean => made.has(server) || watch.handlersOf(server).some(isOwn);
  const listen = (): void => {
    const early = [...watch.earlyServers].find((server) => server instanceof HttpServer && isServedBy(server));
    const server = early ?? createServer(handler);
    made.add(server);
    server.listen(0, HOST);
  };
  return { isServedBy, listen };
}

/** Koa composes its middleware in `callback()`, so that call waits for the first request. */
function koaHandler(app: Koa): RequestListener {
  let handler: RequestListener | undefined;
  return (request, response) => {
    handler ??= app.callback();
    handler(request, response);
  };
}

/** Koa's handler hides its app in a closure. Given no request, it throws before any middleware runs, whichever app it has. */
function isCallbackOf(app: Koa, handler: unknown): boolean {
  if (typeof handler !== "function" || handler.name !== "handleRequest") return false;
  return reaches(app, "createContext", handler as () => unknown);
}

function fastify(app: Fastify): ServerApp {
  return {
    isServedBy: (server) => server === app.server,
    listen: () => app.listen({ port: 0, host: HOST }),
    close: () => app.close(),
  };
}

function nest(app: Nest): ServerApp {
  return {
    isServedBy: (server) => server === app.getHttpServer(),
    listen: () => app.listen(0, HOST),
    close: () => app.close(),
  };
}

function socketIo(io: SocketIo): ServerApp {
  const listen = (): void => {
    if (!io.httpServer) io.attach(createServer((_request, response) => response.writeHead(404).end()));
    io.httpServer?.listen(0, HOST);
  };
  return { isServedBy: (server) => server === io.httpServer, listen };
}

/** Whether `action` calls this method of the object. The method is replaced meanwhile by one that throws. */
function reaches(object: object, method: string, action: () => unknown): boolean {
  const original = Object.getOwnPropertyDescriptor(object, method);
  let isReached = false;
  Reflect.set(object, method, () => {
    isReached = true;
    throw new Error("Troupe only asks whether this server belongs to the deployed app.");
  });
  try {
    Promise.resolve(action()).catch(ignore);
  } catch {
    // That is the throw above, or that of another app.
  }
  if (original) Object.defineProperty(object, method, original);
  else Reflect.deleteProperty(object, method);
  return isReached;
}

function hasMethods(value: unknown, ...names: string[]): boolean {
  const object = Object(value) as Record<string, unknown>;
  return names.every((name) => typeof object[name] === "function");
}
