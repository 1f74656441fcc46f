import type { HostReport, StartInfo } from "../../contracts/worker";
import type { Reservation, WaitReason } from "../cluster/node-pool";
import type { ActorSlot } from "../workers/actor-slot";
import type { Placement, ResourceNeed } from "../workers/placement";
import type { ActorSpec } from "./actor-spec";

/** The part of `Placement` that finds an actor its worker. */
export type ActorPlacement = Pick<Placement, "reserve" | "slot">;

export interface LaunchListener {
  /** `report` or `waitReason` has changed. */
  changed(): void;
  /** The actor has a worker. Its constructor does not run until this resolves. */
  beforeStart(): Promise<void>;
  /** The actor has finished its work, and asks to be stopped for good. */
  exitRequested(reason: string): void;
}

/** Gets one actor into a worker, each time that it has to start, and hears what that worker reports of the actor. */
export class ActorLauncher {
  /** The slot of the latest launch, which stays here after the run has ended. The launcher's owner must vacate it. */
  slot: ActorSlot | undefined;
  report: HostReport = {};
  /** Set while the actor waits for resources. */
  waitReason: WaitReason | undefined;

  constructor(
    private readonly placement: ActorPlacement,
    private readonly listener: LaunchListener,
  ) {}

  /** Reserves resources, takes a slot, and has the worker construct the actor. Resolves once the actor takes calls. */
  async launch(spec: ActorSpec, start: StartInfo, signal: AbortSignal): Promise<{ socket: string; methods: string[] }> {
    signal.throwIfAborted();
    const { subject, host, environment, shared, log, resourceNeed } = spec;
    // An actor that has run before waits out a cluster that cannot be reached. A new actor reports the fault.
    const reservation =
      resourceNeed && (await this.#reserve(resourceNeed, { subject, isRestart: start.isRestart, signal }));
    const code = "code" in host ? host.code : undefined;
    const slot = this.placement.slot({ address: host.address, code, environment, shared, log, reservation });
    this.slot = slot;
    slot.onReport = (report) => this.#onReport(report, signal);
    this.report = { ...this.report, mailbox: 0 };
    await this.listener.beforeStart();
    signal.throwIfAborted();
    const methods = await slot.create(host, start);
    return { socket: slot.worker.socket, methods };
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
    if (report.exit === undefined) {
      this.report = report;
      this.listener.changed();
    } else if (!signal.aborted) {
      // A run that is being replaced must not end its successor.
      this.listener.exitRequested(report.exit);
    }
  }
}
