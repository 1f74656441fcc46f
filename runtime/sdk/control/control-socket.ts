import type { Socket } from "node:net";
import type WebSocket from "ws";
import { deferred, type Deferred, ignore, settlesWithin } from "../../base/deferred";
import { ownNode } from "../../base/node-executable";
import { tokensIn } from "../../contracts/cluster/tokens";
import type { Method, Params, Result, ServerMessage } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import { MAX_REQUEST_BYTES } from "../../contracts/limits";
import { checkNesting } from "../../contracts/options/check";
import type { ClientRole, Greeting } from "../../contracts/runtime";
import type { Status } from "../../contracts/status";
import { RequestSize, requestTooLarge } from "../../contracts/values/size-limits";
import { PROTOCOL_VERSION } from "../../contracts/version";
import { processRole } from "../../rpc/process-role";
import type { RuntimeAddress } from "../../storage/workspace";
import { EarlierRuntime } from "./earlier-runtime";

const HANDSHAKE_MS = 10_000;
const HEARTBEAT_MS = 2000;
/**
 * Silence is counted in heartbeats and not in time, so that a client that was busy or asleep does not blame the
 * runtime.
 */
const MAX_SILENT_BEATS = 17;
/** After this many, the user is told that the runtime does not answer. Requests go on waiting, since it may be busy. */
const MAX_UNREPORTED_BEATS = 3;

/** The error of a request that was unanswered when the connection ended. `Control` decides whether to send it again. */
export class ConnectionEnded extends Error {}

export interface SocketOptions {
  readonly role: ClientRole;
  /** Ends the connection, or the attempt to make it. */
  readonly signal: AbortSignal;
  /** Called with `true` at each heartbeat of a long silence, and with `false` when the runtime answers again. */
  readonly onSilence: (isSilent: boolean) => void;
}

/** One connection to one runtime process. It keeps this process alive only while a request in the foreground waits. */
export class ControlSocket {
  /**
   * Connects and shakes hands. On failure, gives "silent" if something listens there and says nothing, else "absent".
   */
  static async open(address: RuntimeAddress, options: SocketOptions): Promise<ControlSocket | "silent" | "absent"> {
    const { WebSocket } = await import("ws");
    const headers = { authorization: `Bearer ${address.token}`, ...(address.host && { host: address.host }) };
    if (options.signal.aborted) return "absent";
    const ws = new WebSocket(address.url, { headers, perMessageDeflate: false });
    const socket = new ControlSocket(ws, address, options);
    const handshake = socket.#shakeHands(options.role);
    const hasAnswered = await settlesWithin(handshake, HANDSHAKE_MS);
    if (hasAnswered && (await handshake)) return socket;
    socket.close();
    return hasAnswered ? "absent" : "silent";
  }

  greeting!: Greeting;
  /** Set if the runtime is of the first release. Requests and statuses then pass through it. */
  earlierRuntime: EarlierRuntime | undefined;
  /** Whether the runtime has announced that it is stopping, as opposed to having crashed. */
  isStopping = false;
  /** What the runtime's stop has cut short. It is known just before the connection ends. */
  stopWarnings: readonly string[] = [];
  onStatus: ((status: Status) => void) | undefined;

  readonly #closed = deferred();
  readonly #pending = new Map<number, Deferred<unknown>>();
  #lastId = 0;
  /** How many promises need the process to stay alive. */
  #holds = 0;
  #transport: Socket | undefined;
  #silentBeats = 0;

  private constructor(
    private readonly ws: WebSocket,
    readonly address: RuntimeAddress,
    private readonly options: SocketOptions,
  ) {
    const close = (): void => this.close();
    options.signal.addEventListener("abort", close);
    const heartbeat = setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
    ws.on("upgrade", ({ socket }) => {
      this.#transport = socket;
    })
      .on("message", (data: Buffer) => this.#receive(data))
      .on("pong", () => this.#heard())
      .on("error", ignore)
      .on("close", () => {
        clearInterval(heartbeat);
        options.signal.removeEventListener("abort", close);
        this.#closed.resolve();
        for (const { reject } of this.#pending.values()) reject(new ConnectionEnded());
      });
  }

  get isOpen(): boolean {
    return this.ws.readyState === this.ws.OPEN;
  }

  /** Whether this end has closed the connection, because the runtime was silent for too long. */
  get hasTimedOut(): boolean {
    return this.#silentBeats > MAX_SILENT_BEATS;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  request<M extends Method>(method: M, params: Params<M>, background = false): Promise<Result<M>> {
    const send = (): Promise<Result<M>> => this.#send(method, params, background);
    return this.earlierRuntime ? this.earlierRuntime.request(method, params, send) : send();
  }

  /** Keeps the process alive until `promise` settles or the connection ends. */
  async holding<T>(promise: Promise<T>): Promise<T> {
    this.#holds++;
    if (this.#holds === 1) this.#transport?.ref();
    try {
      return await promise;
    } finally {
      this.#holds--;
      if (this.#holds === 0) this.#transport?.unref();
    }
  }

  close(): void {
    this.ws.terminate();
  }

  async #send<M extends Method>(method: M, params: Params<M>, background: boolean): Promise<Result<M>> {
    if (!this.isOpen) throw new ConnectionEnded();
    const id = ++this.#lastId;
    const answer = deferred<unknown>();
    this.ws.send(stringify({ id, method, params }));
    this.#pending.set(id, answer);
    try {
      return (await (background ? answer.promise : this.holding(answer.promise))) as Result<M>;
    } finally {
      this.#pending.delete(id);
    }
  }

  async #shakeHands(role: ClientRole): Promise<boolean> {
    await Promise.race([new Promise((resolve) => this.ws.once("open", resolve)), this.closed]);
    try {
      this.greeting = await this.request("hello", {
        protocol: PROTOCOL_VERSION,
        role,
        pid: process.pid,
        debugWatch: debugWatchOfProcess(),
        // A worker on Ray has the token of its node, and an editor sends its own.
        tokens: role === "program" ? tokensIn(process.env) : undefined,
        node: role === "worker" ? undefined : ownNode(),
      });
      if (this.greeting.revision === undefined) this.earlierRuntime = new EarlierRuntime();
      return true;
    } catch {
      return false;
    }
  }

  #receive(data: Buffer): void {
    let message: ServerMessage;
    try {
      message = JSON.parse(data.toString()) as ServerMessage;
    } catch {
      return this.close();
    }
    this.#heard();
    if ("error" in message) this.#pending.get(message.id)?.reject(fromWireError(message.error));
    else if ("result" in message) this.#pending.get(message.id)?.resolve(message.result);
    else if (message.event === "status") this.#noteStatus(message.status);
    else this.#noteStopping(message.warnings);
  }

  #noteStatus(status: Status): void {
    this.onStatus?.(this.earlierRuntime?.completeStatus(status) ?? status);
  }

  #noteStopping(warnings: readonly string[] = []): void {
    this.isStopping = true;
    this.stopWarnings = warnings;
  }

  #heard(): void {
    const wasSilent = this.#silentBeats > MAX_UNREPORTED_BEATS;
    this.#silentBeats = 0;
    if (wasSilent) this.options.onSilence(false);
  }

  /** Ends the connection to a runtime that has frozen, so that the requests to it do not wait for ever. */
  #beat(): void {
    const isConnecting = this.ws.readyState === this.ws.CONNECTING;
    const expectsMessages = this.#pending.size > 0 || this.#holds > 0 || this.onStatus !== undefined;
    if (!isConnecting && !(expectsMessages && this.isOpen)) return;
    this.#silentBeats++;
    if (this.#silentBeats > MAX_UNREPORTED_BEATS) this.options.onSilence(true);
    if (this.hasTimedOut) this.close();
    else if (this.isOpen) this.ws.ping();
  }
}

/**
 * Encodes a request, and refuses the values that JSON cannot hold. JSON would silently drop a function, empty a `Set`,
 * or turn `Infinity` into `null`, and the user's option would then seem not to be set.
 */
function stringify(message: unknown): string {
  checkNesting(message);
  const size = new RequestSize();
  const text = JSON.stringify(message, (key, value: unknown) => {
    // This is the least that the value takes, so that encoding ends early if the request is far too large.
    size.add(typeof value === "string" ? value.length : 1);
    const shown = describeIfNotJson(value);
    if (shown === undefined) return value;
    throw troupeError(
      "INVALID_ARGUMENT",
      `"${key}" cannot be ${shown}. See the options' documentation for what it takes.`,
    );
  });
  if (Buffer.byteLength(text) > MAX_REQUEST_BYTES) throw requestTooLarge();
  return text;
}

function describeIfNotJson(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (value instanceof Map || value instanceof Set || value instanceof RegExp) return `a ${value.constructor.name}`;
  return /^(function|symbol|bigint)$/.test(typeof value) ? `a ${typeof value}` : undefined;
}

function debugWatchOfProcess(): string | undefined {
  const role = processRole();
  return role.kind === "program" ? role.debugWatch : undefined;
}
