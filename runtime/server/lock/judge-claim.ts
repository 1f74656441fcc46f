import { existsSync, statSync } from "node:fs";
import { type Clock, sleep } from "../../base/clock";
import { isOtherBoot, isSameHost, isSameSystem } from "../../storage/lock/host-identity";
import { TAKEOVER_MS } from "../../storage/lock/in-use";
import type { Claim, Holder, LockFolder } from "../../storage/lock/lock-folder";
import type { LocalSystem } from "./local-system";

export interface LockContext {
  readonly folder: LockFolder;
  readonly system: LocalSystem;
  readonly clock: Clock;
}

export type ClaimVerdict =
  /** The holder has surely ended, or never used this folder. */
  | { readonly kind: "free" }
  /** The holder gives no sign of life, but may only be frozen or cut off. */
  | { readonly kind: "silent" }
  /** A runtime lives that a client on this host can reach, or that is about to let go. */
  | { readonly kind: "heldHere" }
  | { readonly kind: "heldElsewhere"; readonly holder: Holder; readonly silenceMs: number }
  /** The lock has changed meanwhile, and must be read again. */
  | { readonly kind: "changed" };

/** However old a heartbeat looks, it is watched for this long. The disk's clock may have jumped. */
export const WATCH_MS = 3000;
const POLL_MS = 100;

/** Finds out whether the latest claim's holder lives. This system knows that of its own; of others, only the heartbeat tells. */
export async function judgeClaim(claim: Claim, context: LockContext): Promise<ClaimVerdict> {
  const { folder, system } = context;
  const { holder } = claim;
  if (!holder) return judgeNameless(claim, context);
  if (holder.isReleased || folder.isCopied(holder)) return { kind: "free" };

  const life = await askSystem(claim.number, holder, context);
  if (life === "ended") return { kind: "free" };
  // A client turns down a runtime that knows the folder by another path. If nothing is at that path any more, the folder
  // was moved, and its runtime exits in a moment.
  const hasOtherPath = holder.stateFolder !== folder.stateFolder && existsSync(holder.stateFolder);
  const isHere = isSameHost(holder.host, system.host()) && !hasOtherPath;
  if (isHere && life === "alive") return { kind: "heldHere" };

  const silenceMs = folder.silenceMs(claim);
  // A clone of this machine that lives would have written since this machine's boot.
  if (isOtherBoot(holder.host, system.host()) && (silenceMs ?? 0) > system.uptimeMs() + WATCH_MS) {
    return { kind: "free" };
  }
  if (silenceMs !== undefined && silenceMs < TAKEOVER_MS) {
    return isHere ? { kind: "heldHere" } : { kind: "heldElsewhere", holder, silenceMs };
  }
  const later = await watch(claim, silenceMs === undefined ? TAKEOVER_MS : WATCH_MS, context);
  if (later === "unchanged") return { kind: "silent" };
  if (later?.holder?.id !== holder.id || later.holder.isReleased) return { kind: "changed" };
  return isHere ? { kind: "heldHere" } : { kind: "heldElsewhere", holder, silenceMs: 0 };
}

async function judgeNameless(claim: Claim, context: LockContext): Promise<ClaimVerdict> {
  if ((await context.system.trySocket(claim.number)) === "connects") return { kind: "heldHere" };
  // The first release has no heartbeat, so its socket is all that there is to go by.
  if (claim.text === undefined) return { kind: context.folder.has(claim.number) ? "changed" : "free" };
  // Whoever is making this claim will finish it in a moment, and a holder that lives mends it at its next heartbeat.
  return { kind: (await watch(claim, WATCH_MS, context)) === "unchanged" ? "silent" : "changed" };
}

async function askSystem(
  claimNumber: number,
  holder: Holder,
  { folder, system }: LockContext,
): Promise<"alive" | "ended" | "unknown"> {
  const here = system.host();
  if (!isSameSystem(holder.host, here)) return "unknown";
  // A socket connects from any container, but not through a second mount of a network's disk.
  if (holder.device === statSync(folder.path).dev) {
    const answer = await system.trySocket(claimNumber);
    if (answer !== "absent") return answer === "connects" ? "alive" : "ended";
  }
  // This process has the folder's pipe, so the holder has not.
  if (here.platform === "win32" && holder.stateFolder === folder.stateFolder) return "ended";
  // A process that has the holder's id may be a stranger, so the id can only prove an end.
  return holder.host.pidNamespace === here.pidNamespace && system.hasEnded(holder.pid) ? "ended" : "unknown";
}

/** Gives the latest claim as soon as it differs from `claim`. */
async function watch(
  claim: Claim,
  limitMs: number,
  { folder, clock }: LockContext,
): Promise<Claim | undefined | "unchanged"> {
  // Polls are counted in place of time, since a holder on this machine could not write while the machine slept.
  for (let polls = 0; polls < limitMs / POLL_MS; polls++) {
    await sleep(clock, POLL_MS);
    const latest = folder.latest();
    if (latest?.number !== claim.number || latest.text !== claim.text) return latest;
  }
  return "unchanged";
}
