import { Duplex } from "node:stream";
import { ignore } from "../base/deferred";
import { toWireError } from "../contracts/errors/wire-error";
import type { ActorLocation } from "../contracts/routing";
import { createHandle, Referent, WITH_OPTIONS } from "../rpc/handle";
import type { IncomingCall } from "../rpc/incoming-call";
import { Peer } from "../rpc/peer";
import type { Probe } from "../rpc/run";
import { WeakCollection } from "../rpc/weak-collection";
import { ActorLink } from "../sdk/actors/actor-link";
import type { ProcessControl } from "../sdk/instance-control";
import { revive } from "./directory";
import type { Plan } from "./plan";
import { currentScope, outsideScopes } from "./scope";

/** What stands behind a route, in place of the runtime and the worker. */
export interface RouteEnd {
  /** Resolves once the actor takes calls. Rejects if it is dead. */
  whenAlive(): Promise<void>;
  /** The error for the calls that the end of the latest run has interrupted. */
  interruption(): Error;
  /** Calls `task` as the actor's process would. */
  enter(task: () => void): void;
  receive(call: IncomingCall): void;
  probe(call: IncomingCall, probe: Probe): void;
  /** Told whether anybody waits for an answer. */
  setAwaited(isAwaited: boolean): void;
}

/** Takes calls to a test actor in the way of any call, as frames, but over a connection that lies in memory. */
export class LocalRoute {
  readonly handle: object;
  readonly #answers = new WeakCollection<Promise<unknown>>();

  constructor({ id, key, host }: Plan, end: RouteEnd) {
    const caller = outsideScopes(() => connectTo(end));
    const location: ActorLocation = { id, incarnation: "", socket: "", policy: host.rules };
    const control: ProcessControl = {
      socket: undefined,
      // All that a link requests is the actor's location.
      request: () => end.whenAlive().then(() => location as never),
      outcomeOf: () => Promise.resolve({ hasEnded: true, error: toWireError(end.interruption()) }),
    };
    const link = new ActorLink(id, control, { to: () => caller }, () => id);
    const label = key ? `${host.name ?? ""}(${key})` : (host.name ?? "");
    const referent = new Referent({ kind: "actor", id, label }, label, link, key, host.rules.maxPendingCalls);
    this.handle = this.#watched(createHandle(referent));
  }

  /** For calls that the test is about to cut short. It may look at their rejections later, or never. */
  excuseUnanswered(): void {
    for (const answer of this.#answers) answer.catch(ignore);
  }

  #watched(handle: object): object {
    const get = (_: object, name: string | symbol): unknown => {
      const member: unknown = Reflect.get(handle, name);
      const isCall = typeof name === "string" && name !== "constructor";
      if (typeof member !== "function" || (!isCall && name !== WITH_OPTIONS)) return member;
      const method = member as (...args: unknown[]) => Promise<unknown>;
      return (...args: unknown[]) => (isCall ? this.#call(method, args) : this.#watched(method(...args)));
    };
    return new Proxy(handle, { get });
  }

  #call(method: (...args: unknown[]) => Promise<unknown>, args: unknown[]): Promise<unknown> {
    // The code of a run that has ended can go on here, but would have gone with its process.
    if (currentScope()?.hasEnded) return new Promise(ignore);
    const answer = method(...args);
    this.#answers.add(answer);
    return answer;
  }
}

/** Gives the caller's end. The data is emitted and not pushed, since a test may have faked the `nextTick` that streams need. */
function connectTo(end: RouteEnd): Peer {
  const calleeStream = streamTo((bytes) => outsideScopes(() => callerStream.emit("data", bytes)));
  const callerStream: Duplex = streamTo((bytes) => end.enter(() => calleeStream.emit("data", bytes)));
  new Peer(
    { stream: calleeStream },
    { revive, onCall: (call) => end.receive(call), onProbe: (call, probe) => end.probe(call, probe as Probe) },
  );
  const caller = new Peer({ stream: callerStream }, { revive, quietWhenIdle: true });
  Object.assign(callerStream, { ref: () => end.setAwaited(true), unref: () => end.setAwaited(false) });
  return caller;
}

function streamTo(deliver: (bytes: Buffer) => void): Duplex {
  return new Duplex({
    read: ignore,
    write(bytes: Buffer, _encoding, written) {
      // The writer reuses its memory.
      const copy = Buffer.from(bytes);
      queueMicrotask(() => deliver(copy));
      written();
    },
  });
}
