import * as fs from "node:fs";
import { join } from "node:path";
import { randomId } from "../../base/ids";
import { codeOf } from "../../base/thrown";
import type { HostIdentity } from "./host-identity";

/** A runtime that holds the lock, or held it last. Later releases must be able to read this. */
export interface Holder {
  /** Random, and never used again. */
  readonly id: string;
  readonly host: HostIdentity;
  readonly pid: number;
  /** The path at which the holder sees the state folder. */
  readonly stateFolder: string;
  /** The device number that the holder's system gives the disk. */
  readonly device: number;
  /** Set by a holder as it exits. */
  readonly isReleased?: boolean;
}

/** One reading of a claim's file. */
export interface Claim {
  readonly number: number;
  /** Absent while the file is being made, if it is damaged, and if the claim is of the first release, which has no file. */
  readonly holder: Holder | undefined;
  /** The file's text, which changes at every heartbeat. It is absent if there is no file. */
  readonly text: string | undefined;
  /** When the file was last written, by the disk's clock. */
  readonly writtenAtMs: number;
}

/** Every write of a claim has at least this length, so that it covers the last one and needs no new room on the disk. */
const CLAIM_LENGTH = 1024;
/** The coarsest time stamps, those of FAT, have this step. */
const TIME_STAMP_STEP_MS = 2000;

/**
 * The files in `lock/`. Each runtime makes a claim, `<number>.json`, with the number after the highest, and the highest
 * claim holds the lock. Only one process can create a file, so only one of several racers gets a number. Schemes that
 * remove a dead holder's lock in order to take it let two racers both win, so the highest claim is never removed.
 *
 * A claim may have a socket beside it, named `<number>`. The first release knows only those sockets.
 *
 * Every reading opens the file or the folder anew. That makes an NFS client ask its server, where `stat` would answer
 * from a cache.
 */
export class LockFolder {
  readonly path: string;

  constructor(readonly stateFolder: string) {
    this.path = join(stateFolder, "lock");
  }

  /** The highest claim, if there is any. */
  latest(): Claim | undefined {
    const number = Math.max(0, ...this.#numbers());
    if (number === 0) return undefined;
    try {
      return this.#withClaimFile(number, "r", (descriptor) => {
        const text = fs.readFileSync(descriptor, "utf8");
        return { number, holder: parseHolder(text), text, writtenAtMs: fs.fstatSync(descriptor).mtimeMs };
      });
    } catch (error) {
      if (!isMissing(error)) throw error;
      // A successor may have removed the claim since the folder was listed.
      if (Math.max(0, ...this.#numbers()) !== number) return this.latest();
      return { number, holder: undefined, text: undefined, writtenAtMs: 0 };
    }
  }

  /** Makes an empty claim. Returns false if another process has made it first. */
  create(number: number): boolean {
    try {
      return this.#withClaimFile(number, "wx", () => true);
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      throw error;
    }
  }

  /** Writes over a claim in place, which works on a full disk, and fails if the claim has been removed. */
  write(number: number, holder: Holder): void {
    const text = JSON.stringify({ beat: randomId(), ...holder }).padEnd(CLAIM_LENGTH);
    this.#withClaimFile(number, "r+", (descriptor) => fs.writeFileSync(descriptor, text));
  }

  has(number: number): boolean {
    return fs.existsSync(this.#claimFile(number));
  }

  /** Takes back a claim that has lost to another of the same number or a higher one. */
  withdraw(number: number): void {
    fs.rmSync(this.#claimFile(number), { force: true });
  }

  removeBelow(number: number): void {
    for (const lower of this.#numbers().filter((other) => other < number)) {
      try {
        this.withdraw(lower);
        fs.rmSync(join(this.path, String(lower)), { force: true });
      } catch {
        // Windows may be unable to remove what WSL has made. A lower claim counts for nothing.
      }
    }
  }

  /**
   * How long ago the claim was written. Both times come from the disk's own clock, so the hosts' clocks may differ. Gives
   * `undefined` where that cannot be told, as on a disk that lets each host stamp its own writes.
   */
  silenceMs(claim: Claim): number | undefined {
    const silenceMs = this.#withNewFile((path) => fs.statSync(path).mtimeMs - claim.writtenAtMs);
    return silenceMs === undefined || silenceMs < -TIME_STAMP_STEP_MS ? undefined : Math.max(0, silenceMs);
  }

  /** Whether the claim came here in a copy of the folder that its holder uses, and that this host can see too. */
  isCopied(holder: Holder): boolean {
    if (holder.stateFolder === this.stateFolder) return false;
    const original = new LockFolder(holder.stateFolder);
    try {
      if (original.latest()?.holder?.id !== holder.id) return false;
    } catch {
      return false;
    }
    // Two paths may also lead to one folder, through two mounts.
    return this.#withNewFile((_path, name) => !fs.existsSync(join(original.path, name))) ?? false;
  }

  #claimFile(number: number): string {
    return join(this.path, `${number}.json`);
  }

  #numbers(): number[] {
    try {
      return fs.readdirSync(this.path).flatMap((name) => (/^\d+(\.json)?$/.test(name) ? [parseInt(name, 10)] : []));
    } catch (error) {
      if (isMissing(error)) return [];
      throw error;
    }
  }

  #withClaimFile<T>(number: number, flags: string, use: (descriptor: number) => T): T {
    const descriptor = fs.openSync(this.#claimFile(number), flags, 0o600);
    try {
      return use(descriptor);
    } finally {
      fs.closeSync(descriptor);
    }
  }

  /** Makes an empty file for the length of `use`. Gives `undefined` if the disk refuses. */
  #withNewFile<T>(use: (path: string, name: string) => T): T | undefined {
    const name = `new-${randomId()}`;
    const path = join(this.path, name);
    try {
      fs.writeFileSync(path, "");
    } catch {
      return undefined;
    }
    try {
      return use(path, name);
    } finally {
      fs.rmSync(path, { force: true });
    }
  }
}

/** NFS says `ESTALE` of a file that another host has removed. */
export function isMissing(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR", "ESTALE"].includes(codeOf(error) ?? "");
}

function parseHolder(text: string): Holder | undefined {
  try {
    const { id, host, pid, stateFolder, device, isReleased } = JSON.parse(text) as Holder;
    const isSound =
      [id, host.name, stateFolder].every((value) => typeof value === "string") && Number.isInteger(pid) && pid > 0;
    return isSound ? { id, host, pid, stateFolder, device, isReleased } : undefined;
  } catch {
    return undefined;
  }
}
