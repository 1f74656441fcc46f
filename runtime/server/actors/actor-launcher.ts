import type { Clock } from "../../base/clock";
import { Stopwatch } from "../../base/stopwatch";
import { unlessAborted } from "../../base/unless-aborted";
import type { SocketKeeper } from "../../contracts/actors/socket-traffic";
import type { HostReport, StartInfo } from "../../contracts/worker";
import type { Reservation, WaitReason } from "../cluster/node-pool";
import type { ActorSlot } from "../workers/actor-slot";
import type { Placement, ResourceNeed } from "../workers/placement";
import type { ActorSpec } from "./actor-spec";
import { EnvFileAtStart } from "./env-file";

/** A start that has taken this long is stuck. */
export const STUCK_MS = 10_000;
/** A start is expected to take up to this many times as long as the one before it. */
const SLOWER_START_FACTOR = 3;

/** The part of `Placement` that finds an actor its worker. */
export type ActorPlacement = Pick<Placement, "reserve" | "slot">;

export interface LaunchListener {
  /** `report`, `waitReason` or `isStuck` has changed, or the worker has stopped or resumed answering. */
  changed(): void;
  /** The actor has a worker. Its constructor does not run until this resolves. */
  beforeStart(): Promise<void>;
  /** The host has a line for its log. */
  noted(text: string): void;
  /** The actor has finished its work, and asks to be stopped for good. */
  exitRequested(reason: string): void;
  /** A shared actor has failed, and its process lives on. */
  crashed(reason: string): void;
  /** Gives nothing until the actor has had a socket. */
  socketKeeper(): SocketKeeper | undefined;
}

/** Gets one actor into a worker, each time that it has to start, and hears what that worker reports of the actor. */
export class ActorLauncher {
  /** The slot of the latest launch, which stays here after the run has ended. The launcher's owner must vacate it. */
  slot: ActorSlot | undefined;
  report: HostReport = {};
  /** Set while the actor waits for resources. */
  waitReason: WaitReason | undefined;
  /** Whether the latest launch failed for want of something that the machine supplies: a variable, or a process. */
  isSystemFault = false;
  /** The file that the latest launch took its variables from. */
  envFile: EnvFileAtStart | undefined;

  /** How long the latest start that succeeded took. */
  #lastStartMs = 0;
  #stopwatch: Stopwatch | undefined;

  constructor(
    private readonly placement: ActorPlacement,
    private readonly clock: Clock,
    private readonly listener: LaunchListener,
  ) {}

  /** How long the start under way has taken. Waiting for resources or under a debugger does not count. */
  get startingMs(): number {
    return this.#stopwatch?.elapsedMs ?? 0;
  }

  /** How much longer the start under way has taken than the start before it gives reason to expect. */
  get startOverrunMs(): number {
    return Math.max(0, this.startingMs - SLOWER_START_FACTOR * this.#lastStartMs);
  }

  get isStarting(): boolean {
    return this.#stopwatch !== undefined;
  }

  get isStuck(): boolean {
    return this.startingMs >= STUCK_MS;
  }

  /** Reserves resources, takes a slot, and has the worker construct the actor. Resolves once the actor takes calls. */
  async launch(spec: ActorSpec, start: StartInfo, signal: AbortSignal): Promise<{ socket: string; methods: string[] }> {
    signal.throwIfAborted();
    const { subject, host, resourceNeed, startRefusal } = spec;
    this.isSystemFault = startRefusal !== undefined;
    if (startRefusal) throw startRefusal;
    // An actor that has run before waits out a cluster that cannot be reached. A new actor reports the fault.
    const reservation =
      resourceNeed && (await this.#reserve(resourceNeed, { subject, isRestart: start.isRestart, signal }));
    this.envFile = spec.envFilePath === undefined ? undefined : new EnvFileAtStart(spec.envFilePath);
    const slot = this.#takeSlot(spec, reservation);
    slot.onReport = (report) => this.#onReport(report, signal);
    slot.onResponsivenessChange = () => this.listener.changed();
    slot.socketKeeper = () => this.listener.socketKeeper();
    // A new run reports anew on whatever is still wrong with it.
    this.report = { ...this.report, mailbox: 0, warning: undefined, impairment: undefined, failedAlarms: undefined };
    await unlessAborted(this.listener.beforeStart(), signal);
    signal.throwIfAborted();
    const methods = await this.#timed(slot, unlessAborted(slot.create(host, start), signal));
    // Parallel functions are expected to compute without a pause.
    if (host.role !== "pool") slot.worker.responsiveness.begin();
    return { socket: slot.worker.socket, methods };
  }

  #takeSlot(spec: ActorSpec, reservation: Reservation | undefined): ActorSlot {
    const { host, environment, shared, log, openWorkerLog } = spec;
    const code = "code" in host ? host.code : undefined;
    this.isSystemFault = true;
    this.slot = this.placement.slot({
      address: host.address,
      code,
      use: host.role === "replica" ? "replica" : "actor",
      environment,
      shared,
      log,
      openWorkerLog,
      reservation,
    });
    const { pid, remote } = this.slot.worker;
    this.isSystemFault = pid === null && !remote;
    return this.slot;
  }

  async #timed<T>({ worker }: ActorSlot, starting: Promise<T>): Promise<T> {
    let wasStuck = false;
    const stopwatch = new Stopwatch(this.clock, {
      isExcused: () => worker.isDebugged,
      ticked: () => {
        if (this.isStuck !== wasStuck) this.listener.changed();
        wasStuck = this.isStuck;
      },
    });
    this.#stopwatch = stopwatch;
    try {
      const result = await starting;
      this.#lastStartMs = stopwatch.elapsedMs;
      return result;
    } finally {
      stopwatch.stop();
      this.#stopwatch = undefined;
    }
  }

  async #reserve(need: ResourceNeed, request: Parameters<ActorPlacement["reserve"]>[1]): Promise<Reservation> {
    const reservation = await this.placement
      .reserve(need, request, (waitReason) => this.#setWaitReason(waitReason))
      .finally(() => this.#setWaitReason(undefined));
    if (request.signal.aborted) reservation.claim.release();
    request.signal.throwIfAborted();
    return reservation;
  }

  #setWaitReason(waitReason: WaitReason | undefined): void {
    const hasChanged = waitReason?.reason !== this.waitReason?.reason;
    this.waitReason = waitReason;
    if (hasChanged) this.listener.changed();
  }

  #onReport(report: HostReport, signal: AbortSignal): void {
    for (const text of report.notes ?? []) this.listener.noted(text);
    const { exit, crash } = report;
    if (exit === undefined && crash === undefined) {
      this.report = report;
      return this.listener.changed();
    }
    // A run that is being replaced must not end its successor.
    if (signal.aborted) return;
    if (exit !== undefined) this.listener.exitRequested(exit);
    if (crash !== undefined) this.listener.crashed(crash);
  }
}
