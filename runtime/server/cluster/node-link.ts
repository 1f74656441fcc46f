import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from "node:http2";
import { connect as connectSocket } from "node:net";
import type { TLSSocket } from "node:tls";
import { deferred, ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { findSocket } from "../../rpc/socket-folder";
import { SocketListener } from "../../rpc/socket-listener";
import type { Process, ProcessExit } from "../workers/child";
import {
  bridge,
  headersFor,
  type HelloRequest,
  type LinkRequest,
  type LinkResponse,
  messageIn,
  SESSION_OPTIONS,
  setUpSession,
  type StreamKind,
} from "./link-protocol";

/**
 * The runtime's end of the link to one node agent. It gives each worker on that node what a local worker has: a pipe,
 * output, and a socket on this machine. So callers and the supervisor see no difference between the two.
 */
export class NodeLink {
  readonly closed: Promise<void>;
  readonly #session: ClientHttp2Session;
  #host = "";

  /** Takes ownership of `socket`. The node's workers may connect only to the paths that `isWorkerSocket` accepts. */
  constructor(
    socket: TLSSocket,
    private readonly isWorkerSocket: (path: string) => boolean,
  ) {
    socket.setNoDelay();
    const session = connect("http://agent", { ...SESSION_OPTIONS, createConnection: () => socket });
    session.once("connect", () => setUpSession(session, socket));
    session.on("error", ignore);
    this.#session = session;
    this.closed = new Promise((resolve) => session.once("close", resolve));
  }

  /** Must be called once, before any worker is started. */
  async greet(hello: HelloRequest): Promise<LinkResponse<"hello">> {
    const stream = this.#open("hello", hello);
    stream.end().resume();
    const response = await responseOf<"hello">(stream);
    this.#host = response.host;
    this.#relayConnections(hello).catch(ignore);
    return response;
  }

  /** Starts a worker on the node, and takes calls for it at `socketPath` on this machine for as long as it lives. */
  spawn(socketPath: string, env: LinkRequest<"start">["env"], output: (chunk: Buffer) => void): Process {
    const id = randomId(10);
    const startStream = this.#open("start", { id, env });
    startStream.on("data", output);
    const kill = (): void => {
      startStream.end();
    };
    const pipe = this.#open("pipe", { id });
    pipe.on("end", () => pipe.end());

    const listener = new SocketListener(socketPath, {}, (caller) => {
      if (this.#isOpen) bridge(caller, this.#open("call", { id }));
      else caller.destroy();
    });
    listener.listen().catch(kill);
    listener.keepListening();

    // The agent reports an exit in the trailers. A stream that closes without them has gone down with the link.
    const exited = deferred<ProcessExit>();
    const lost = { code: null, signal: null, description: `was lost with its node, ${this.#host}`, isNodeLost: true };
    startStream.on("trailers", (trailers: IncomingHttpHeaders) => exited.resolve(messageIn(trailers) as ProcessExit));
    startStream.on("end", () => startStream.end());
    startStream.on("close", () => exited.resolve(lost));
    void exited.promise.then(() => listener.close());
    return { pid: null, pipe, exited: exited.promise, kill };
  }

  close(): void {
    this.#session.destroy();
  }

  get #isOpen(): boolean {
    return !this.#session.destroyed && !this.#session.closed;
  }

  /** Connects the node's workers to the runtime and to other workers, as they ask. Rejects when the link closes. */
  async #relayConnections({ control }: HelloRequest): Promise<void> {
    for (;;) {
      const stream = this.#open("accept", {});
      const { socket } = await responseOf<"accept">(stream);
      if (socket === undefined) bridge(stream, connectSocket(Number(new URL(control.url).port), "127.0.0.1"));
      else if (this.isWorkerSocket(socket)) bridge(stream, connectSocket(findSocket(socket)));
      else stream.end().resume();
    }
  }

  #open<Kind extends StreamKind>(kind: Kind, request: LinkRequest<Kind>): ClientHttp2Stream {
    const stream = this.#session.request({ ":method": "POST", ":path": `/${kind}`, ...headersFor(request) });
    return stream.on("error", ignore);
  }
}

async function responseOf<Kind extends StreamKind>(stream: ClientHttp2Stream): Promise<LinkResponse<Kind>> {
  const closed = once(stream, "close").then(() => Promise.reject(new Error("its connection closed")));
  const [headers] = (await Promise.race([once(stream, "response"), closed])) as [IncomingHttpHeaders];
  return messageIn(headers) as LinkResponse<Kind>;
}
