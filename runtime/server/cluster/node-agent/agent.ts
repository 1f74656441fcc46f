import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer as createHttp2Server, type ServerHttp2Stream } from "node:http2";
import { type AddressInfo, connect as connectSocket, createServer, type Socket } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { ignore } from "../../../base/deferred";
import { Queue } from "../../../base/queue";
import { programPath } from "../../../contracts/programs";
import { WORKER_TUNING } from "../../../contracts/worker";
import { type RuntimeAddress, Workspace } from "../../../storage/workspace";
import { Child } from "../../workers/child";
import { Reaper, socketFolder } from "../../workers/reaper";
import { bridge, headersFor, type LinkRequests, messageIn, SESSION_OPTIONS, tend } from "../link-protocol";
import { thisMachine } from "../machine";
import { dial } from "./dial";

type Handlers = {
  [Name in keyof LinkRequests]: (stream: ServerHttp2Stream, message: LinkRequests[Name][0]) => void | Promise<void>;
};

const MAX_UNSENT_BYTES = 16 * 2 ** 20;

/** Holds one allocation: it starts workers for the runtime and relays their connections, until its link ends. */
export async function runAgent(): Promise<void> {
  const socket = await dial();
  const agent = new Agent();
  const server = createHttp2Server(SESSION_OPTIONS);
  server.on("session", (session) =>
    tend(
      session.once("close", () => process.exit(0)),
      socket,
    ),
  );
  server.on("stream", (stream, headers) => {
    const name = (headers[":path"] ?? "").slice(1) as keyof LinkRequests;
    void agent[name](stream.on("error", ignore), messageIn(headers) as never);
  });
  // The server would ask a TLS socket which protocol was agreed on, and these two sides have no other.
  server.emit("connection", Object.assign(socket, { alpnProtocol: "h2" }));
}

class Agent implements Handlers {
  /** It stands in for the workspace's state folder, and the reaper removes it when this process ends. */
  readonly #folder = socketFolder();
  readonly #reaper = new Reaper(this.#folder);
  readonly #relay = join(this.#folder, "relay");
  readonly #workers = new Map<string, Child>();
  readonly #outgoing = new Queue<{ readonly socket: Socket; readonly path: string | undefined }>();
  #accepting: ServerHttp2Stream | undefined;
  #root = "";

  async hello(stream: ServerHttp2Stream, { root, control }: LinkRequests["hello"][0]): Promise<void> {
    this.#root = root;
    const relay = createServer((socket) => void this.#relayCall(socket.on("error", ignore))).listen(this.#relay);
    const port = createServer({ pauseOnConnect: true }, (socket) => this.#send(socket.on("error", ignore), undefined));
    await Promise.all([once(relay, "listening"), once(port.listen(0, "127.0.0.1"), "listening")]);
    const address: Partial<RuntimeAddress> = {
      url: `ws://127.0.0.1:${(port.address() as AddressInfo).port}`,
      token: control.token,
      host: new URL(control.url).host,
    };
    writeFileSync(new Workspace(root, this.#folder).runtimeFile, JSON.stringify(address), { mode: 0o600 });
    stream.resume().respond(headersFor({ host: hostname(), gpuIds: thisMachine().gpuIds }), { endStream: true });
  }

  start(stream: ServerHttp2Stream, { id, env }: LinkRequests["start"][0]): void {
    const worker = new Child(
      {
        args: [programPath("worker"), this.#root, this.#folder, join(this.#folder, id), this.#relay],
        cwd: process.cwd(),
        env: { ...WORKER_TUNING, ...process.env, ...env },
        // Output that the link cannot take is dropped, so that a flood of it costs no memory.
        output: (chunk) => void (stream.writable && stream.writableLength < MAX_UNSENT_BYTES && stream.write(chunk)),
      },
      this.#reaper,
    );
    this.#workers.set(id, worker);
    stream.respond({}, { waitForTrailers: true });
    stream.resume().on("end", () => worker.kill());
    void worker.exited.then((exit) => {
      this.#workers.delete(id);
      stream.once("wantTrailers", () => stream.sendTrailers(headersFor(exit))).end();
    });
  }

  pipe(stream: ServerHttp2Stream, { id }: { id: string }): void {
    const pipe = this.#workers.get(id)?.pipe;
    stream.respond();
    if (pipe) bridge(stream, pipe);
    else stream.resume().end();
  }

  call(stream: ServerHttp2Stream, { id }: { id: string }): void {
    stream.respond();
    bridge(stream, connectSocket(join(this.#folder, id)));
  }

  accept(stream: ServerHttp2Stream): void {
    this.#accepting = stream;
    this.#flush();
  }

  /** A worker's connection to another begins with a line that names that one's socket. */
  async #relayCall(socket: Socket): Promise<void> {
    let head = Buffer.alloc(0);
    while (!head.includes("\n") && !socket.readableEnded) {
      await once(socket, "readable").catch(ignore);
      head = Buffer.concat([head, (socket.read() as Buffer | null) ?? Buffer.alloc(0)]);
    }
    const end = head.indexOf("\n");
    socket.unshift(head.subarray(end + 1));
    this.#send(socket, head.toString("utf8", 0, end));
  }

  #send(socket: Socket, path: string | undefined): void {
    this.#outgoing.push({ socket, path });
    this.#flush();
  }

  #flush(): void {
    const stream = this.#accepting;
    const next = stream && this.#outgoing.shift();
    if (!next) return;
    this.#accepting = undefined;
    stream.respond(headersFor({ socket: next.path }));
    bridge(stream, next.socket);
  }
}
