import { type HandOver, redeemTicket, TICKET_HEADER, TICKET_STATUS } from "../../contracts/deployments/hand-over";
import { headerIn } from "../../contracts/deployments/http";
import type { FamilyRef } from "../../contracts/values/handle-ref";
import { Connections } from "../../rpc/connections";
import type { Peer } from "../../rpc/peer";
import { homeClient } from "../../sdk/hosting";

/** Turns the responses that `upgrade` has made into orders for the front door. */
export class HandOvers {
  readonly #connections = new Connections();
  /**
   * By the JSON of the family's reference. A family that is created anew has a new id, so an id is used only while the
   * connection to the family's worker stays open.
   */
  readonly #families = new Map<string, { readonly id: string; readonly worker: Peer }>();

  /** Gives nothing for a response that has not come from `upgrade`. */
  async answerFor(status: number, headers: string[]): Promise<HandOver | undefined> {
    const requested = redeemTicket(headerIn(headers, TICKET_HEADER) ?? "");
    if (!requested || status !== TICKET_STATUS) return undefined;
    const { owner, ...dataAndLimits } = requested;
    const actorId = owner.kind === "actor" ? owner.id : await this.#idOf(owner.family);
    const key = owner.kind === "actor" ? "" : owner.key;
    return { actorId, key, headers, ...dataAndLimits };
  }

  /** Creates the family if need be. */
  async #idOf(family: FamilyRef): Promise<string> {
    const familyKey = JSON.stringify(family);
    const known = this.#families.get(familyKey);
    if (known && !known.worker.isClosed) return known.id;
    const control = homeClient().control.ofProcess;
    const { id } = await control.request("actors.family", family);
    const { socket } = await control.request("actors.locate", { id, callerPid: process.pid });
    this.#families.set(familyKey, { id, worker: this.#connections.to(socket) });
    return id;
  }
}
