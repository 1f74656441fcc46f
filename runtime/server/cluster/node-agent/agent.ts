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
import { findSocket, makeSocketFolder } from "../../../rpc/socket-folder";
import { SocketListener } from "../../../rpc/socket-listener";
import { type RuntimeAddress, Workspace } from "../../../storage/workspace";
import { Child } from "../../workers/child";
import { Reaper } from "../../workers/reaper";
import {
  bridge,
  headersFor,
  type LinkRequest,
  messageIn,
  SESSION_OPTIONS,
  setUpSession,
  type StreamKind,
} from "../link-protocol";
import { thisMachine } from "../machine";
import { dial } from "./dial";

type StreamHandlers = {
  [Kind in StreamKind]: (stream: ServerHttp2Stream, request: LinkRequest<Kind>) => void | Promise<void>;
};

/** A worker's output is dropped while this much of it waits for the link, so that a flood cannot exhaust memory. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;

/** Holds one allocation: dials the runtime, and serves its requests. The process exits when the link closes. */
export async function runAgent(): Promise<void> {
  const socket = await dial();
  const agent = new Agent();
  const server = createHttp2Server(SESSION_OPTIONS);
  server.on("session", (session) => {
    session.once("close", () => process.exit(0));
    setUpSession(session, socket);
  });
  server.on("stream", (stream, headers) => {
    const kind = (headers[":path"] ?? "").slice(1) as StreamKind;
    stream.on("error", ignore);
    void agent[kind](stream, messageIn(headers) as never);
  });
  // The server refuses a TLS socket whose handshake did not agree on HTTP/2. The link speaks nothing else.
  server.emit("connection", Object.assign(socket, { alpnProtocol: "h2" }));
}

/**
 * The node's end of the link, with one public method for each kind of stream. To its workers the agent looks like the
 * runtime: it is their parent, and it relays their connections to the control port and to other workers.
 */
class Agent implements StreamHandlers {
  /** Holds the sockets, and stands in for the workspace's state folder. The reaper removes it after this process. */
  readonly #folder = makeSocketFolder();
  readonly #reaper = new Reaper(this.#folder);
  /** The socket through which this node's workers call other workers. */
  readonly #callRelayPath = join(this.#folder, "relay");
  readonly #workers = new Map<string, Child>();
  /** Workers' connections that wait for an `accept` stream. One without a `target` is for the control port. */
  readonly #outgoing = new Queue<{ readonly socket: Socket; readonly target: string | undefined }>();
  #unansweredAccept: ServerHttp2Stream | undefined;
  #root = "";

  async hello(stream: ServerHttp2Stream, { root, control }: LinkRequest<"hello">): Promise<void> {
    this.#root = root;
    const callRelay = new SocketListener(this.#callRelayPath, {}, (socket) => {
      socket.on("error", ignore);
      this.#relayCall(socket);
    });
    const controlRelay = createServer({ pauseOnConnect: true }, (socket) => {
      socket.on("error", ignore);
      this.#relay(socket, undefined);
    });
    callRelay.keepListening();
    controlRelay.listen(0, "127.0.0.1");
    await Promise.all([callRelay.listen(), once(controlRelay, "listening")]);

    // The SDK in a worker finds the runtime through this file, as it would on the runtime's own machine.
    const address: Partial<RuntimeAddress> = {
      url: `ws://127.0.0.1:${(controlRelay.address() as AddressInfo).port}`,
      token: control.token,
      host: new URL(control.url).host,
    };
    writeFileSync(new Workspace(root, this.#folder).runtimeFile, JSON.stringify(address), { mode: 0o600 });
    stream.resume();
    stream.respond(headersFor({ host: hostname(), gpuIds: thisMachine().gpuIds }), { endStream: true });
  }

  start(stream: ServerHttp2Stream, { id, env }: LinkRequest<"start">): void {
    const worker = new Child(
      {
        args: [programPath("worker"), this.#root, this.#folder, this.#socketOf(id), this.#callRelayPath],
        cwd: process.cwd(),
        env: { ...WORKER_TUNING, ...process.env, ...env },
        output(chunk) {
          if (stream.writable && stream.writableLength < MAX_UNSENT_BYTES) stream.write(chunk);
        },
      },
      this.#reaper,
    );
    this.#workers.set(id, worker);
    stream.respond({}, { waitForTrailers: true });
    stream.resume();
    stream.on("end", () => worker.kill());
    void worker.exited.then((exit) => {
      this.#workers.delete(id);
      stream.once("wantTrailers", () => stream.sendTrailers(headersFor(exit)));
      stream.end();
    });
  }

  pipe(stream: ServerHttp2Stream, { id }: LinkRequest<"pipe">): void {
    const pipe = this.#workers.get(id)?.pipe;
    stream.respond();
    if (pipe) bridge(stream, pipe);
    else stream.resume().end();
  }

  call(stream: ServerHttp2Stream, { id }: LinkRequest<"call">): void {
    stream.respond();
    bridge(stream, connectSocket(findSocket(this.#socketOf(id))));
  }

  accept(stream: ServerHttp2Stream): void {
    this.#unansweredAccept = stream;
    this.#answerAccept();
  }

  #socketOf(workerId: string): string {
    return join(this.#folder, workerId);
  }

  /** A worker begins such a connection with a line that holds the callee's socket path on the runtime's machine. */
  #relayCall(socket: Socket): void {
    let head = Buffer.alloc(0);
    const read = (): void => {
      const chunk = socket.read() as Buffer | null;
      if (chunk) head = Buffer.concat([head, chunk]);
      const lineEnd = head.indexOf("\n");
      if (lineEnd < 0) return;
      socket.off("readable", read);
      socket.unshift(head.subarray(lineEnd + 1));
      this.#relay(socket, head.toString("utf8", 0, lineEnd));
    };
    // A connection that ends or fails before its line is complete just closes, and is never relayed.
    socket.on("readable", read);
  }

  #relay(socket: Socket, target: string | undefined): void {
    this.#outgoing.push({ socket, target });
    this.#answerAccept();
  }

  /** Joins the oldest waiting connection to the open `accept` stream. The runtime then opens the next such stream. */
  #answerAccept(): void {
    const stream = this.#unansweredAccept;
    if (!stream) return;
    // A socket that has closed while it waited would never end the stream that it is joined to.
    while (this.#outgoing.peek()?.socket.destroyed) this.#outgoing.shift();
    const connection = this.#outgoing.shift();
    if (!connection) return;
    this.#unansweredAccept = undefined;
    stream.respond(headersFor({ socket: connection.target }));
    bridge(stream, connection.socket);
  }
}
