import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

/** A service on loopback that allows 20 requests in any second, and answers further ones with status 429. */
export class LimitedApi {
  /** The path of each request that was allowed, without its slash. */
  readonly served: string[] = [];
  refusals = 0;
  url = "";
  #allowedAtMs: number[] = [];
  readonly #server = createServer((request, response) => {
    const nowMs = performance.now();
    this.#allowedAtMs = this.#allowedAtMs.filter((atMs) => nowMs - atMs <= 1000);
    if (this.#allowedAtMs.length < 20) {
      this.#allowedAtMs.push(nowMs);
      this.served.push(request.url!.slice(1));
    } else {
      this.refusals++;
      response.writeHead(429, { "retry-after": "1" });
    }
    response.end();
  });

  static async start() {
    const api = new LimitedApi();
    await once(api.#server.listen(0, "127.0.0.1"), "listening");
    api.url = `http://127.0.0.1:${(api.#server.address() as AddressInfo).port}/`;
    return api;
  }

  [Symbol.dispose]() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
