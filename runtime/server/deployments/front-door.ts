import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { hasCode, messageOf } from "../../protocol/errors";
import type { HttpRequest, HttpResponse } from "../../protocol/http";
import { SystemMethod } from "../../protocol/system-methods";
import { invocationOf, invoke } from "../../sdk/calls/invoke";
import type { Router } from "../../sdk/deployments/router";

const HOST = "127.0.0.1";
const DEFAULT_PORT = 8000;
const MAX_BODY_BYTES = 100 * 1024 * 1024;
/** These describe one connection, and the front door makes its own. */
const FRAMING_HEADERS = new Set(["connection", "keep-alive", "transfer-encoding", "content-length"]);

interface Mount {
  /** The route as it appears in a URL; empty for `/`. */
  readonly prefix: string;
  readonly router: Router;
}

/** The HTTP server in front of all applications. It hands each request to a replica as a call. */
export class FrontDoor {
  readonly #server = createServer((request, response) => this.#serve(request, response));
  #opening: Promise<number> | undefined;
  #port = 0;
  /** Longest first. */
  #mounts: Mount[] = [];

  /** Listens, if it does not yet, on the first free one of `preferredPort`, 8000 and any port. */
  open(preferredPort?: number): Promise<number> {
    return (this.#opening ??= this.#listen([preferredPort ?? DEFAULT_PORT, DEFAULT_PORT, 0]));
  }

  close(): void {
    this.#server.close();
  }

  urlOf(route: string): string {
    return `http://${HOST}:${this.#port}${encodePath(route)}`;
  }

  setRoutes(routes: readonly { route: string; router: Router }[]): void {
    this.#mounts = routes
      .map(({ route, router }) => ({ prefix: route === "/" ? "" : encodePath(route), router }))
      .sort((a, b) => b.prefix.length - a.prefix.length);
  }

  async #listen([port, ...others]: number[]): Promise<number> {
    try {
      await once(this.#server.listen(port, HOST), "listening");
    } catch (error) {
      if (others.length === 0) throw error;
      return this.#listen(others);
    }
    return (this.#port = (this.#server.address() as AddressInfo).port);
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { method = "GET", url = "/", headers, rawHeaders } = request;
    const mount = this.#mounts.find(({ prefix }) => isUnder(url, prefix));
    if (!mount) {
      const routes = this.#mounts.map(({ prefix }) => prefix || "/").join(", ");
      return refuse(
        response,
        404,
        `No application serves this path. ${routes ? `The routes are: ${routes}` : "None is deployed."}`,
      );
    }
    // The handler sees paths from its own root, so an app works unchanged under any route.
    const rest = url.slice(mount.prefix.length);
    const host = /^[\w.-]+(:\d{1,5})?$/.test(headers.host ?? "") ? (headers.host as string) : `${HOST}:${this.#port}`;
    const inner = `http://${host}${rest.startsWith("/") ? "" : "/"}${rest}`;

    readBody(request, response, (body) => {
      const call: HttpRequest = [method, inner, [...rawHeaders, "x-forwarded-prefix", mount.prefix], body];
      invoke(invocationOf(mount.router), SystemMethod.http, call)
        .then((answer) => respond(response, answer as HttpResponse))
        .catch((error: unknown) => {
          const isOverloaded = hasCode(error, "BACK_PRESSURE", "DEPLOYMENT_UNAVAILABLE", "RUNTIME_STOPPED");
          refuse(response, isOverloaded ? 503 : 500, messageOf(error));
        });
    });
  }
}

function encodePath(route: string): string {
  return new URL(route, "http://host").pathname;
}

/** Routes match whole segments: `/api` takes `/api/x` and `/api?x`, but not `/apix`. */
function isUnder(url: string, prefix: string): boolean {
  const next = url.charAt(prefix.length);
  return url.startsWith(prefix) && (next === "" || next === "/" || next === "?");
}

function readBody(request: IncomingMessage, response: ServerResponse, done: (body: Uint8Array | null) => void): void {
  if (request.method === "GET" || request.method === "HEAD") return done(null);
  let chunks: Buffer[] = [];
  let size = 0;
  request.on("data", (chunk: Buffer) => {
    if ((size += chunk.length) <= MAX_BODY_BYTES) return void chunks.push(chunk);
    chunks = [];
    refuse(response, 413, `A request's body may have at most ${MAX_BODY_BYTES / 1024 ** 2} MiB.`);
  });
  request.on("end", () => size <= MAX_BODY_BYTES && done(size > 0 ? Buffer.concat(chunks) : null));
}

function respond(response: ServerResponse, [status, headers, body]: HttpResponse): void {
  response.statusCode = status;
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index] as string;
    if (!FRAMING_HEADERS.has(name)) response.appendHeader(name, headers[index + 1] as string);
  }
  response.end(body);
}

function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.headersSent) return;
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" });
  response.end(`${message}\n`);
}
