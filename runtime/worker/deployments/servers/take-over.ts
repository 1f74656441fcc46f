import { subscribe } from "node:diagnostics_channel";
import { Server as HttpServer } from "node:http";
import type { Server } from "node:net";
import { type Fastify, isEngineIoHandler, type ServerApp } from "./frameworks";
import type { ListenWatch } from "./listen-watch";

/** Each Fastify app of the process, by its server. So an app that is not exported still gets its `onClose` hooks. */
const fastifyApps = new WeakMap<Server, Fastify>();

/** Has to be called before the user's code loads. */
export function watchFastifyApps(): void {
  subscribe("fastify.initialization", (message) => {
    const { fastify } = message as { fastify: Fastify };
    fastifyApps.set(fastify.server, fastify);
  });
}

/** The server that a watch has taken over, or will once `app` listens. */
export class TakeOver {
  /** The server that listens because Troupe has told it to. */
  #standIn: Server | undefined;

  constructor(
    private readonly watch: ListenWatch,
    private readonly app: ServerApp | undefined,
  ) {}

  /** A server on which the app's own code listens later replaces the stand-in, since it may have WebSockets attached. */
  get http(): HttpServer {
    const own = this.watch.taken.find(({ server }) => server !== this.#standIn && server instanceof HttpServer);
    return (own?.server ?? this.#standIn) as HttpServer;
  }

  get hasSocketIo(): boolean {
    return this.watch.handlersOf(this.http).some(isEngineIoHandler);
  }

  /** Has the app listen, if its own code has not done so, and so lets its framework get ready. */
  async start(): Promise<void> {
    if (this.watch.taken.length > 0) return;
    await this.app?.listen();
    this.#standIn = this.watch.taken[0]?.server;
  }

  /** Closes the server as its framework does, which runs the close hooks. */
  async close(): Promise<void> {
    await (this.app?.close?.() ?? fastifyApps.get(this.http)?.close());
    for (const { server } of this.watch.taken) await new Promise((resolve) => server.close(resolve));
  }
}
