import { connect } from "node:net";
import { dirname } from "node:path";
import type { ReviveHandle } from "../contracts/values/value-reader";
import type { Endpoint } from "./channel";
import { Peer, type PeerOptions } from "./peer";
import { clusterRelay } from "./process-role";

/** A caller's connections to workers: one to each, however many of its actors are called. */
export class Connections {
  readonly #peers = new Map<string, Peer>();

  /** `onCall` takes what workers ask back. */
  constructor(
    private readonly revive?: ReviveHandle,
    private readonly onCall?: PeerOptions["onCall"],
  ) {}

  to(path: string): Peer {
    let peer = this.#peers.get(path);
    if (!peer) {
      const onClose = (): void => void this.#peers.delete(path);
      peer = new Peer(endpointOf(path), { revive: this.revive, onCall: this.onCall, onClose, quietWhenIdle: true });
      this.#peers.set(path, peer);
    }
    return peer;
  }

  close(): void {
    for (const peer of this.#peers.values()) peer.channel.destroy();
  }
}

function endpointOf(path: string): Endpoint {
  const relay = clusterRelay();
  if (relay === undefined || dirname(relay) === dirname(path)) return { path };
  const stream = connect(relay);
  stream.write(`${path}\n`);
  return { stream };
}
