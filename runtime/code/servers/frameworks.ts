// What the server frameworks' functions do, as far as finding a server needs to know.

import { type Traced, Value } from "./values";

export type Framework = "Express" | "Koa" | "Fastify" | "Nest" | "Hono" | "HTTP" | "WebSocket" | "socket.io";

/** Is told of each server that begins to listen. */
export type OnListen = (server: Server) => void;

/** The functions that make an app, each as its package and the path to it from there. */
const APP_MAKERS: readonly (readonly [RegExp, Framework])[] = [
  [/^express\d*$/, "Express"],
  [/^koa$/, "Koa"],
  [/^fastify(\.fastify)?$/, "Fastify"],
  [/^@nestjs\/core\.NestFactory\.create$/, "Nest"],
  [/^(hono(\/quick|\/tiny)?\.Hono|@hono\/zod-openapi\.OpenAPIHono)$/, "Hono"],
  [/^(connect|polka|restify\.createServer|@tinyhttp\/app\.App)$/, "HTTP"],
];

/** The methods that give the server itself, or a promise of it, whatever their arguments are. */
const CHAINED_METHOD =
  /^(use|register|ready|init|on|once|basePath|onError|notFound|withTypeProvider|addHook|decorate\w*|enable\w*|disable|set[A-Z]\w*|use[A-Z]\w*|getHttpServer)$/;
/** With one argument, some of these read a setting or give a route instead. */
export const ROUTING_METHOD = /^(get|post|put|patch|delete|options|head|all|route|set|openapi)$/;
/** The usual aliases for the project's own files, which are not followed as relative paths are. */
const PATH_ALIAS = /^([@~]\/|#|src\/)/;

/** An app or a server of any framework. */
export class Server extends Value {
  /** Whether it takes its WebSockets from another server, which is then the one to deploy. */
  isAttached = false;

  /** `app` is the server to which this one passes its requests, as in `createServer(app)`. */
  constructor(
    public framework: Framework,
    private readonly onListen: OnListen,
    readonly app?: Server,
  ) {
    super();
  }

  /** The innermost app. Servers that share it are one thing to the user. */
  get core(): Server {
    return this.app?.core ?? this;
  }

  override member(name: string): Traced {
    if (this.members.has(name)) return this.members.get(name);
    if (name === "server" || name === "httpServer") return this;
    if (name === "fetch") return new Handler(this);
    if (name === "callback") return new Value(() => new Handler(this));
    if (name === "listen" || name === "attach") return new Value(([where]) => this.listen(where));
    if (CHAINED_METHOD.test(name)) return new Value(() => this);
    if (ROUTING_METHOD.test(name)) return new Value((args) => (args.length > 1 ? this : undefined));
    return undefined;
  }

  /** `where` is a port or, for a WebSocket server, it may be the server to attach to. */
  listen(where?: Traced): this {
    const host = where?.actual();
    if (host instanceof Server) {
      this.isAttached = true;
      if (host.framework === "HTTP") host.framework = this.framework;
    } else {
      this.onListen(this);
    }
    return this;
  }
}

/** The function by which an app takes requests, such as Koa's `app.callback()` or Hono's `app.fetch`. */
class Handler extends Value {
  constructor(readonly app: Server) {
    super();
  }
}

/** A package, or something that is reached from it by names, such as `http.createServer`. */
export class PackageValue extends Value {
  constructor(
    private readonly path: string,
    private readonly onListen: OnListen,
  ) {
    super((args) => callPackage(path, args, onListen));
  }

  override member(name: string): Traced {
    return name === "default" ? this : new PackageValue(`${this.path}.${name}`, this.onListen);
  }
}

function callPackage(path: string, args: readonly Traced[], onListen: OnListen): Traced {
  const [, framework] = APP_MAKERS.find(([maker]) => maker.test(path)) ?? [];
  if (framework) return new Server(framework, onListen);
  if (/^http\.(createServer|Server)$/.test(path)) {
    const app = appOf(args.at(-1));
    return new Server(app?.framework ?? "HTTP", onListen, app);
  }
  if (/^@hono\/node-server\.(serve|createAdaptorServer)$/.test(path)) {
    const server = new Server("Hono", onListen, appOf(args[0]?.member("fetch")));
    return path.endsWith(".serve") ? server.listen() : server;
  }
  if (/^ws(\.WebSocket)?\.(WebSocket)?Server$/.test(path)) return webSocketServer(args[0]?.actual(), onListen);
  if (/^socket\.io(\.Server)?$/.test(path)) {
    const server = new Server("socket.io", onListen);
    const first = args[0]?.actual();
    const hasOnlyOptions = args.length === 0 || first?.constructor === Value;
    return hasOnlyOptions ? server : server.listen(first);
  }
  if (!PATH_ALIAS.test(path)) return undefined;
  // Nothing is known of a file behind an alias, but what it gives is most likely a server if it is told to listen.
  if (path.endsWith(".listen") && args.length > 0) return new Server("HTTP", onListen).listen();
  return new PackageValue(`${path}()`, onListen);
}

function webSocketServer(options: Traced, onListen: OnListen): Traced {
  const server = new Server("WebSocket", onListen);
  if (options?.members.has("port")) return server.listen();
  const host = options?.member("server")?.actual();
  return host instanceof Server ? server.listen(host) : undefined;
}

function appOf(listener: Traced): Server | undefined {
  const value = listener?.actual();
  if (value instanceof Handler) return value.app;
  return value instanceof Server ? value : undefined;
}
