import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { format } from "node:util";
import type { HttpConfig } from "../../../../runtime/contracts/config";
import type { HandOver } from "../../../../runtime/contracts/deployments/hand-over";
import type { HttpRequest } from "../../../../runtime/contracts/deployments/http";
import { ValueReader } from "../../../../runtime/contracts/values/value-reader";
import type { Call, CallDestination, Route } from "../../../../runtime/rpc/call";
import { Frame, type FrameKind, kindOf, LENGTH_BYTES, valueFrame, valueIn } from "../../../../runtime/rpc/frames";
import { IncomingCall } from "../../../../runtime/rpc/incoming-call";
import { ClientConnections } from "../../../../runtime/server/deployments/front-door/client-connections";
import { FrontDoor, type Mount } from "../../../../runtime/server/deployments/front-door/front-door";
import { ClientSockets } from "../../../../runtime/server/sockets/client-sockets";
import type { SocketConnection } from "../../../../runtime/server/sockets/socket-connection";
import { toBindings, toRequest } from "../../../../runtime/worker/deployments/fetch-request";
import { refusalOf, toHttpResponse } from "../../../../runtime/worker/deployments/fetch-response";
import { TestClock } from "../../../support/clock";
import { until } from "../../../support/wait";

/** Plays a replica. It gives an `HttpResponse`, or a stream of one and then chunks. */
export type Replica = (request: HttpRequest, call: IncomingCall) => unknown;

export function fetchHandler(handler: (request: Request, bindings: any) => unknown): Replica {
  return async (_, call) => refusalOf(call) ?? toHttpResponse(await handler(toRequest(call), toBindings(call)), call);
}

interface ActorEnd {
  connection: SocketConnection;
  messages: unknown[];
  closes: [code: number, reason: string][];
}

/** A real front door on a real port, whose replica is a function in this process and whose clock the test advances. */
export class TestDoor {
  readonly clock = new TestClock();
  readonly door: FrontDoor;
  /** Every call that has reached the replica, as the front door made it. */
  readonly calls: Call[] = [];
  readonly requests: HttpRequest[] = [];
  log = "";
  whyUnready: string | undefined;
  port = 0;
  replica: Replica = () => [200, [], "ok"];
  /** Plays the actors to which a replica hands sockets. */
  readonly actors: ConstructorParameters<typeof ClientSockets>[0] = {
    untilReady: async () => {},
    open: () => ({ message() {}, closed() {} }),
  };
  readonly #sockets: Socket[] = [];
  readonly #consoleError = console.error;

  constructor(root = "") {
    const clients = new ClientConnections(() => undefined, this.clock, console.error);
    const metrics = async () => ({ contentType: "text/plain", text: "metrics" });
    this.door = new FrontDoor(
      clients,
      new ClientSockets(this.actors, this.clock),
      { metrics, whyUnready: () => this.whyUnready },
      root,
    );
    this.mount({ route: "/app" });
    console.error = (...args) => (this.log += `${format(...args)}\n`);
  }

  /** Has the replica hand every socket to an actor. Gives the actor's ends of the sockets, as they come. */
  handOverSockets(terms: Partial<HandOver> = {}, headers: string[] = []) {
    const handOver = { actorId: "a", key: "", data: new Uint8Array(), maxMessageMb: 1, maxUnreadMb: 8, ...terms };
    this.replica = () => ({ ...handOver, headers });
    const ends: ActorEnd[] = [];
    this.actors.open = (_owner, _data, connection) => {
      const end: ActorEnd = { connection, messages: [], closes: [] };
      ends.push(end);
      return { message: (message) => end.messages.push(message), closed: (...close) => end.closes.push(close) };
    };
    return ends;
  }

  async open(config: HttpConfig = {}) {
    this.port = await this.door.open({ port: 0, ...config }, undefined);
  }

  mount(...mounts: (Partial<Mount> & { route: string })[]) {
    const router: Route = { address: "", submit: (call) => void this.#serve(call) };
    this.door.setMounts(
      mounts.map((mount) => ({
        application: "app",
        router,
        stripRoute: true,
        sticky: false,
        onFailure() {},
        ...mount,
      })),
    );
  }

  fetch(path: string, init?: RequestInit) {
    return fetch(`http://127.0.0.1:${this.port}${path}`, { redirect: "manual", ...init });
  }

  /** Connects and sends the text. `received` grows as the front door writes. */
  client(text: string, socket = connect({ port: this.port, host: "127.0.0.1" })) {
    this.#sockets.push(socket);
    const client = {
      socket,
      received: "",
      closed: new Promise<string>((resolve) => socket.on("close", () => resolve(client.received))),
      until: (pattern: RegExp) => until(() => pattern.test(client.received)),
    };
    socket.on("error", () => {}).on("data", (data) => (client.received += data.toString("latin1")));
    socket.write(text);
    return client;
  }

  /** Sends one request, with `host: a` unless other headers are given, and gives all that comes back. */
  send(line: string, headers = ["host: a"], body = "") {
    return this.client([`${line} HTTP/1.1`, ...headers, "connection: close", "", body].join("\r\n")).closed;
  }

  /** Lets the time for idle clients run out again and again, until that has had its effect. */
  async idleUntil(hasEffect: () => unknown) {
    await until(async () => {
      await this.clock.advance(61_000);
      return hasEffect();
    });
  }

  async [Symbol.asyncDispose]() {
    const open = this.#sockets.filter(({ closed }) => !closed);
    await Promise.all(open.map((socket) => once(socket.destroy(), "close")));
    await this.door.close(0);
    console.error = this.#consoleError;
  }

  async #serve(call: Call) {
    const reader = new ValueReader(Buffer.from(call.frame as Uint8Array), LENGTH_BYTES + 1);
    reader.varint();
    for (let skipped = 0; skipped < 3; skipped++) reader.text();
    reader.root(undefined);
    const request = reader.root(undefined) as HttpRequest;
    this.calls.push(call);
    this.requests.push(request);

    const reply = (_: unknown, frame: Uint8Array) =>
      void setImmediate(() => call.answer(kindOf(frame) as FrameKind, valueIn(frame)));
    const incoming = new IncomingCall({ reply }, call.id, "", "", call.method, undefined, request);
    const signal = (_: Call, kind: FrameKind, value: unknown) => {
      const sent = valueIn(valueFrame(kind, call.id, value));
      if (kind === Frame.cancel) incoming.cancel();
      else if (kind === Frame.credit) incoming.grant(sent as number);
      else incoming.receiveInput(sent);
    };
    call.destination = { peer: { signal, withdraw: () => false, hold() {} }, done() {} } as unknown as CallDestination;
    try {
      const answer: any = await this.replica(request, incoming);
      incoming.resolve(Symbol.asyncIterator in answer ? await incoming.stream(answer) : answer);
    } catch (error) {
      incoming.reject(error);
    }
  }
}

/** Gives each test of the suite an open front door of its own. */
export function useDoor(take: (door: TestDoor) => void) {
  let door: TestDoor;
  beforeEach(async () => {
    door = new TestDoor();
    take(door);
    await door.open();
  });
  afterEach(() => door[Symbol.asyncDispose]());
}

export const never = new Promise<never>(() => {});
export const statusOf = (answer: string) => Number(answer.split(" ")[1]);
