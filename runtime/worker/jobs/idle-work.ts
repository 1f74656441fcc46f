import { subscribe } from "node:diagnostics_channel";
import { Socket } from "node:net";
import timers from "node:timers";
import { ignore } from "../../base/deferred";
import { activeHandles, type PendingWork } from "./pending-work";

/** How long a connection or a slow timer is watched before it counts as idle. */
const GLANCE_MS = 75;
/** A connection that has been used since the job returned may be amid an exchange, until it has been silent this long. */
const SILENCE_MS = 1000;
/** An interval up to this period may be about to flush something, so it gets to tick once more. */
const SHORT_INTERVAL_MS = 1000;
/** A timer that is due later than this is no flush, but a time limit that nobody has cleared. */
const NEAR_TIMEOUT_MS = 5000;
const MIN_TIMERS_TO_PRUNE = 1000;

type Timeout = NodeJS.Timeout & { readonly _destroyed?: boolean };
type Schedule = { readonly periodMs: number } | { readonly dueAtMs: number };

/**
 * Tells what a job has merely left open, such as a pool's connections or a library's interval, from work under way.
 *
 * Idle things are never closed, only unreferenced, and only once nothing else is in sight that might use them. So work
 * that cannot be seen, such as compression in another thread, still keeps the process alive.
 */
export class IdleWork {
  /** How many of the timers that were released may have had work to do. */
  droppedTimers = 0;

  /** The intervals and the long timeouts. Node has no list of timers, so these are noted as they are set. */
  readonly #timers = new Map<Timeout, Schedule>();
  #timersToPrune = MIN_TIMERS_TO_PRUNE;
  /** Their owners let go of these sockets between requests, so one that keeps the process alive awaits an answer. */
  readonly #busyWhileHeld = new WeakSet<Socket>();
  readonly #traffic = new WeakMap<Socket, { readonly bytes: number; readonly idleAtMs: number }>();

  /** Must be called before the job's code loads. */
  watch(): void {
    for (const owner of [globalThis, timers] as (typeof timers)[]) {
      owner.setInterval = this.#noting(owner.setInterval, (periodMs) => ({ periodMs }));
      owner.setTimeout = this.#noting(owner.setTimeout, (delayMs) =>
        delayMs > NEAR_TIMEOUT_MS ? { dueAtMs: performance.now() + delayMs } : undefined,
      );
    }
    subscribe("undici:client:connected", (message) => this.#busyWhileHeld.add((message as { socket: Socket }).socket));
    Socket.prototype.unref = new Proxy(Reflect.get(Socket.prototype, "unref"), {
      apply: (unref, socket: Socket) => {
        this.#busyWhileHeld.add(socket);
        return unref.call(socket);
      },
    });
  }

  /** For the moment at which the job returns. */
  noteReturn(): void {
    const idleAtMs = performance.now() + GLANCE_MS;
    for (const socket of this.#clientSockets()) this.#traffic.set(socket, { bytes: bytesOf(socket), idleAtMs });
  }

  /** Lets the process exit if all of `work` is idle. `quietMs` is the time since a file was last touched. */
  release(work: PendingWork, quietMs: number): void {
    const sockets = this.#clientSockets().filter((socket) => this.#isSilent(socket));
    if (work.requests > 0 || work.children.length > 0 || work.files.length > 0) return;
    this.#pruneTimers();
    const idleTimers = [...this.#timers].filter(([timer, schedule]) => timer.hasRef() && isIdle(schedule, quietMs));
    if (sockets.length < work.connections || idleTimers.length < work.timers) return;
    for (const socket of sockets) socket.unref();
    for (const [timer] of idleTimers) timer.unref();
    // A pool has a timer for a connection, with which to close it or to keep it open.
    this.droppedTimers += Math.max(0, idleTimers.length - sockets.length);
  }

  /** Wraps a function that sets timers. A proxy keeps its properties, on which `promisify` relies. */
  #noting<T extends typeof setInterval>(set: T, scheduleOf: (delayMs: number) => Schedule | undefined): T {
    return new Proxy(set, {
      apply: (target, self, args: unknown[]) => {
        const timer = Reflect.apply(target, self, args) as Timeout;
        // With an interval that does nothing, Troupe's own client waits for a call.
        const schedule = args[0] === ignore ? undefined : scheduleOf(Number(args[1]) || 0);
        if (schedule) this.#timers.set(timer, schedule);
        if (this.#timers.size > this.#timersToPrune) this.#pruneTimers();
        return timer;
      },
    });
  }

  #pruneTimers(): void {
    for (const timer of this.#timers.keys()) {
      if (timer._destroyed) this.#timers.delete(timer);
    }
    this.#timersToPrune = Math.max(MIN_TIMERS_TO_PRUNE, 2 * this.#timers.size);
  }

  /** The TCP connections that are not known to be amid a request. A pipe may lead to a process that is still at work. */
  #clientSockets(): Socket[] {
    const sockets = activeHandles().filter((handle) => handle instanceof Socket);
    return sockets.filter(
      (socket) => socket.remotePort && !this.#busyWhileHeld.has(socket) && !Reflect.get(socket, "_httpMessage"),
    );
  }

  #isSilent(socket: Socket): boolean {
    const nowMs = performance.now();
    const bytes = bytesOf(socket);
    const known = this.#traffic.get(socket);
    if (known?.bytes === bytes && socket.writableLength === 0) return nowMs >= known.idleAtMs;
    this.#traffic.set(socket, { bytes, idleAtMs: nowMs + SILENCE_MS });
    return false;
  }
}

function bytesOf({ bytesRead, bytesWritten }: Socket): number {
  return bytesRead + bytesWritten;
}

function isIdle(schedule: Schedule, quietMs: number): boolean {
  if ("dueAtMs" in schedule) return schedule.dueAtMs - performance.now() > NEAR_TIMEOUT_MS;
  return quietMs >= GLANCE_MS + (schedule.periodMs <= SHORT_INTERVAL_MS ? SHORT_INTERVAL_MS : 0);
}
