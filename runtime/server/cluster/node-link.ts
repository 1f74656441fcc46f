import { once } from "node:events";
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from "node:http2";
import { connect as connectSocket, createServer } from "node:net";
import type { TLSSocket } from "node:tls";
import { deferred, ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import type { Exit, Process } from "../workers/child";
import { bridge, headersFor, type LinkRequests, messageIn, SESSION_OPTIONS, tend } from "./link-protocol";

type Greeting = LinkRequests["hello"][0];

/** The runtime's end of the connection to one allocation. Its workers look like local ones: a pipe, output and a socket. */
export class NodeLink {
  readonly closed: Promise<void>;
  readonly #session: ClientHttp2Session;
  #host = "";

  /** It owns the socket. `mayCall` says whether a path is that of a worker's socket. */
  constructor(
    socket: TLSSocket,
    private readonly mayCall: (path: string) => boolean,
  ) {
    socket.setNoDelay();
    const session = (this.#session = connect("http://agent", { ...SESSION_OPTIONS, createConnection: () => socket }));
    session.once("connect", () => tend(session, socket)).on("error", ignore);
    this.closed = new Promise((resolve) => session.once("close", resolve));
  }

  async greet(greeting: Greeting): Promise<LinkRequests["hello"][1]> {
    const answer = await answerOf<"hello">(this.#open("hello", greeting).end().resume());
    this.#host = answer.host;
    this.#relay(greeting).catch(ignore);
    return answer;
  }

  /** Starts a worker, and takes calls for it at `path` on this machine for as long as it lives. */
  spawn(path: string, env: LinkRequests["start"][0]["env"], output: (chunk: Buffer) => void): Process {
    const id = randomId(10);
    const life = this.#open("start", { id, env }).on("data", output);
    const pipe = this.#open("pipe", { id }).on("end", () => pipe.end());
    const door = createServer((caller) =>
      this.#isOpen ? bridge(caller, this.#open("call", { id })) : caller.destroy(),
    );
    door.on("error", () => life.end()).listen(path);

    const exited = deferred<Exit>();
    const lost = { code: null, signal: null, description: `was lost with its node, ${this.#host}`, isNodeLost: true };
    life.on("trailers", (trailers: IncomingHttpHeaders) => exited.resolve(messageIn(trailers) as Exit));
    life.on("end", () => life.end()).on("close", () => exited.resolve(lost));
    void exited.promise.then(() => door.close());
    return { pid: null, pipe, exited: exited.promise, kill: () => void life.end() };
  }

  close(): void {
    this.#session.destroy();
  }

  get #isOpen(): boolean {
    return !this.#session.destroyed && !this.#session.closed;
  }

  /** Makes the connections that the allocation's workers ask for, to the runtime and to other workers. */
  async #relay({ control }: Greeting): Promise<void> {
    for (;;) {
      const stream = this.#open("accept", {});
      const { socket } = await answerOf<"accept">(stream);
      if (socket === undefined) bridge(stream, connectSocket(Number(new URL(control.url).port), "127.0.0.1"));
      else if (this.mayCall(socket)) bridge(stream, connectSocket(socket));
      else stream.end().resume();
    }
  }

  #open<Name extends keyof LinkRequests>(name: Name, message: LinkRequests[Name][0]): ClientHttp2Stream {
    return this.#session
      .request({ ":method": "POST", ":path": `/${name}`, ...headersFor(message) })
      .on("error", ignore);
  }
}

async function answerOf<Name extends keyof LinkRequests>(stream: ClientHttp2Stream): Promise<LinkRequests[Name][1]> {
  const closed = once(stream, "close").then(() => Promise.reject(new Error("its connection closed")));
  const [headers] = (await Promise.race([once(stream, "response"), closed])) as [IncomingHttpHeaders];
  return messageIn(headers) as LinkRequests[Name][1];
}
