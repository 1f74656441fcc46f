import { existsSync, mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { sleep, type Timer } from "../../base/clock";
import { randomId } from "../../base/ids";
import { isSameHost } from "../../storage/lock/host-identity";
import { workspaceInUse } from "../../storage/lock/in-use";
import { Lease, LEASE_MS } from "../../storage/lock/lease";
import { type Claim, type Holder, isMissing } from "../../storage/lock/lock-folder";
import { ADDRESS_FILE } from "../../storage/workspace";
import { cutOffWriters } from "./cut-off-writers";
import { judgeClaim, type LockContext } from "./judge-claim";

const HEARTBEAT_MS = 1000;
/** Long enough for every lease of the last holder to run out, on a clock that is somewhat slow. */
const HANDOVER_MS = 1.5 * LEASE_MS;

/**
 * The lock of a state folder, which one runtime holds at a time, however many hosts share the folder. The holder writes a
 * heartbeat into its claim. If it falls silent and another runtime takes over, its lease ends it before its next write.
 */
export class WorkspaceLock {
  /**
   * Takes the lock, or gives `undefined` if a runtime on this host has it. Throws `WORKSPACE_IN_USE` if a runtime on
   * another host has it. The new holder must wait for `handOver` before it reads or writes any state.
   */
  static async acquire(
    context: LockContext,
    onLost: (successor: Holder | undefined) => never,
  ): Promise<WorkspaceLock | undefined> {
    const { folder, system } = context;
    for (;;) {
      mkdirSync(folder.path, { recursive: true, mode: 0o700 });
      const last = folder.latest();
      const verdict = last && (await judgeClaim(last, context));
      if (verdict?.kind === "changed") continue;
      if (verdict?.kind === "heldHere") return undefined;
      if (verdict?.kind === "heldElsewhere") {
        throw workspaceInUse(folder, verdict.holder, system.host(), verdict.silenceMs);
      }
      const number = (last?.number ?? 0) + 1;
      const lock = new WorkspaceLock(context, number, verdict?.kind === "silent" ? last : undefined, onLost);
      if (await lock.#claim()) return lock;
    }
  }

  readonly lease: Lease;
  readonly #id = randomId();
  readonly #device: number;
  #heartbeat: Timer | undefined;
  #hasFailedToBeat = false;

  private constructor(
    private readonly context: LockContext,
    private readonly number: number,
    /** The claim that this one displaces, if its holder may still be alive. */
    private readonly displaced: Claim | undefined,
    onLost: (successor: Holder | undefined) => never,
  ) {
    this.#device = statSync(context.folder.path).dev;
    this.lease = new Lease(context.folder, { number, id: this.#id }, context.clock, onLost);
  }

  /** The runtime on another host that fell silent, if this one has taken over from such a runtime. */
  get takenFrom(): Holder | undefined {
    const holder = this.displaced?.holder;
    return holder && !isSameHost(holder.host, this.context.system.host()) ? holder : undefined;
  }

  /** Resolves when no process of the last holder can change the state any more. */
  async handOver(): Promise<void> {
    const { folder, clock } = this.context;
    // An address with no claim before this one means that somebody has deleted the lock, perhaps under a live runtime.
    const wasLockDeleted = this.number === 1 && existsSync(join(folder.stateFolder, ADDRESS_FILE));
    if (!this.displaced && !wasLockDeleted) return;
    await sleep(clock, HANDOVER_MS);
    await cutOffWriters(folder.stateFolder);
  }

  /** Lets any host start a runtime at once. Nothing may be written after this. */
  release(): void {
    this.#heartbeat?.cancel();
    try {
      const isHeld = this.context.folder.latest()?.holder?.id === this.#id;
      if (isHeld) this.#write({ isReleased: true });
    } catch (error) {
      console.error("Could not release the lock, so another host has to wait for it:", error);
    }
  }

  /** Returns false if a racer has won. */
  async #claim(): Promise<boolean> {
    const { folder, system, clock } = this.context;
    if (!folder.create(this.number)) return false;
    // The socket comes before the claim's content, so that whoever can read the claim finds the socket listening.
    if (!(await system.listen(this.number))) {
      // A runtime of the first release has taken this number.
      folder.withdraw(this.number);
      return false;
    }
    // On a full disk, this makes the room for the new claim.
    folder.removeBelow(this.number);
    try {
      this.#write();
    } catch (error) {
      if (isMissing(error)) return false;
      throw error;
    }
    // A slow racer can claim a low number that a later holder has removed meanwhile. The highest number is never removed,
    // so the racer sees here that it has lost.
    if (folder.latest()?.number !== this.number) {
      folder.withdraw(this.number);
      return false;
    }
    this.#heartbeat = clock.every(HEARTBEAT_MS, () => this.#beat());
    return true;
  }

  #beat(): void {
    if (this.lease.renew().kind !== "held") return;
    try {
      this.#write();
      this.#hasFailedToBeat = false;
    } catch (error) {
      if (!this.#hasFailedToBeat) console.error("Could not write the heartbeat, so another host may take over:", error);
      this.#hasFailedToBeat = true;
    }
  }

  #write(ending?: Pick<Holder, "isReleased">): void {
    const { folder, system } = this.context;
    const { stateFolder } = folder;
    const holder = { id: this.#id, host: system.host(), pid: system.pid, stateFolder, device: this.#device };
    folder.write(this.number, { ...holder, ...ending });
  }
}
