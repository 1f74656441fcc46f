import { Peer } from "../../io/peer";
import type { ReviveHandle } from "../../io/value-reader";

/** A caller's connections to workers: one to each, however many of its actors are called. */
export class Connections {
  readonly #peers = new Map<string, Peer>();

  constructor(private readonly revive?: ReviveHandle) {}

  to(path: string): Peer {
    let peer = this.#peers.get(path);
    if (!peer) {
      const onClose = (): void => void this.#peers.delete(path);
      peer = new Peer({ path }, { revive: this.revive, onClose, quietWhenIdle: true });
      this.#peers.set(path, peer);
    }
    return peer;
  }

  close(): void {
    for (const peer of this.#peers.values()) peer.channel.destroy();
  }
}
