import type { Clock } from "../../base/clock";
import { count } from "../../base/words";
import type { ActorHostSpec } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import { actorCommand } from "../../views/command-lines";
import { isInspectorOpen } from "../inspector";
import type { Blockage } from "./concurrency-group";
import { methodNameOf } from "./instance";

const STALL_MS = 30_000;
/** A longer time between two looks means that the process did not run, as while its machine slept. */
const MAX_STEP_MS = 1000;

/**
 * Notices calls that wait behind a method that does not finish. Whenever a call finishes, the first one in line starts.
 * So it is enough to look now and then at which call is first, and the calls themselves pay nothing.
 */
export class Stalls {
  /** For how long each call that was first in its line at the last look has been so. */
  #waitedMs = new Map<IncomingCall, number>();
  #lookedAtMs = 0;

  constructor(
    private readonly clock: Clock,
    private readonly spec: Pick<ActorHostSpec, "role" | "name" | "namespace">,
    private readonly isDebugged = isInspectorOpen,
  ) {}

  /** Gives the warning, if one is due. Call this several times a second for as long as calls wait. */
  look(blockages: readonly Blockage[]): string | undefined {
    const nowMs = this.clock.monotonicMs();
    const stepMs = Math.min(MAX_STEP_MS, nowMs - this.#lookedAtMs);
    const before = this.#waitedMs;
    this.#lookedAtMs = nowMs;
    this.#waitedMs = new Map();
    if (blockages.length === 0 || this.isDebugged()) return undefined;

    const stalled: IncomingCall[] = [];
    for (const { holder, firstInLine } of blockages) {
      const earlierMs = before.get(firstInLine);
      const waitedMs = earlierMs === undefined ? 0 : earlierMs + stepMs;
      this.#waitedMs.set(firstInLine, waitedMs);
      if (waitedMs >= STALL_MS) stalled.push(holder);
    }
    return stalled[0] && this.#warning(stalled[0], new Set(stalled.map(({ key }) => key)).size - 1);
  }

  #warning(holder: IncomingCall, otherMembers: number): string {
    const whose = this.spec.role === "family" ? ` of member "${holder.key}"` : "";
    const cause = `Calls have waited for more than ${STALL_MS / 1000} s behind ${methodNameOf(holder)}()${whose}, which has not finished.`;
    const likewise = otherMembers > 0 ? ` The same goes for ${count(otherMembers, "other member")}.` : "";
    return `${cause}${likewise} If that is not to be expected, ${this.#wayOut()}.`;
  }

  #wayOut(): string {
    const { role, name, namespace } = this.spec;
    if (role === "family") return "end that member with troupe.actors.kill(member)";
    if (name === undefined) return "restart the actor with troupe.actors.restart(handle)";
    return `restart the actor with "${actorCommand("restart", name, namespace)}"`;
  }
}
