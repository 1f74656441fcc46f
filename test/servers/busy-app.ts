import assert from "node:assert/strict";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { io } from "socket.io-client";
import type { DeploymentOptions, Troupe } from "troupe";
import { WebSocket } from "ws";
import { until } from "../support/wait";
import { nextEvent } from "./socket-checks";

/** Which replica has answered. */
export interface Who {
  version: number;
  pid: number;
}

/** A deployment of `apps/busy/` at `/`, and its clients. Disposing it ends the clients and deletes the deployment. */
export class BusyApp implements AsyncDisposable {
  readonly #hangUps: (() => void)[] = [];
  #url = "";

  constructor(
    private readonly troupe: Troupe,
    private readonly options: DeploymentOptions = {},
  ) {}

  /** Deploys the source as it is now. */
  async deploy() {
    const { deployments } = this.troupe;
    const app = await deployments.deploy("busy/main.mjs", { name: "busy", route: "/", ...this.options });
    this.#url = new URL(await deployments.url(app)).origin;
    return this;
  }

  async status() {
    return (await this.troupe.deployments.status("busy")).deployments[0]!;
  }

  /** Begins a request on a connection of its own. */
  begin(method: string, path: string, localAddress = "127.0.0.1") {
    const outgoing = request(this.#url + path, { method, localAddress, agent: false }).on("error", () => {});
    this.#hangUps.push(() => outgoing.destroy());
    return outgoing;
  }

  /** Gives a response of which nothing is read but its head. */
  async open(path: string, localAddress?: string) {
    const [response] = await once(this.begin("GET", path, localAddress).end(), "response");
    return (response as IncomingMessage).on("error", () => {});
  }

  async get<T = any>(path: string, localAddress?: string) {
    const response = await this.open(path, localAddress);
    assert.equal(response.statusCode, 200);
    return (await json(response)) as T;
  }

  /** Posts over a connection that is kept alive, and fails on anything but 200. */
  async post(path: string, value: object = {}) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(this.#url + path, { method: "POST", headers, body: JSON.stringify(value) });
    const text = await response.text();
    assert.equal(response.status, 200, text);
    return text && JSON.parse(text);
  }

  /** Waits until the replica has this many of a kind open, which also shows that it answers. */
  untilOpen(kind: "events" | "downloads" | "uploads" | "sockets" | "chats", amount: number) {
    return until(async () => (await this.get("/counts"))[kind] === amount);
  }

  async webSocket(localAddress = "127.0.0.1") {
    const socket = new WebSocket(`${this.#url}/socket`, { localAddress });
    this.#hangUps.push(() => socket.terminate());
    await once(socket, "open");
    return socket;
  }

  async chat(transports: string[]) {
    const socket = io(this.#url, { forceNew: true, transports, reconnectionDelay: 50, reconnectionDelayMax: 200 });
    this.#hangUps.push(() => socket.disconnect());
    await nextEvent(socket, "connect");
    return socket;
  }

  hangUp() {
    for (const hangUp of this.#hangUps.splice(0)) hangUp();
  }

  async [Symbol.asyncDispose]() {
    this.hangUp();
    await this.troupe.deployments.delete("busy");
  }
}

export async function whoIsBehind(socket: WebSocket): Promise<Who> {
  socket.send("{}");
  return JSON.parse(String((await once(socket, "message"))[0]));
}
