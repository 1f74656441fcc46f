import { setMaxListeners } from "node:events";
import { connect } from "node:net";
import { dirname } from "node:path";
import type { ReviveHandle } from "../contracts/values/value-reader";
import type { Endpoint } from "./endpoint";
import { Peer } from "./peer";
import { clusterRelay } from "./process-role";
import { findSocket } from "./socket-folder";

/** A caller's connections to workers: one to each worker, however many of its actors are called. */
export class Connections {
  readonly #peers = new Map<string, Peer>();
  readonly #closing = new AbortController();

  constructor(private readonly revive?: ReviveHandle) {
    // Each call that waits for a retry listens.
    setMaxListeners(0, this.#closing.signal);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  to(path: string): Peer {
    let peer = this.#peers.get(path);
    if (!peer) {
      const onClose = (): void => void this.#peers.delete(path);
      peer = new Peer(endpointOf(path), { revive: this.revive, onClose, quietWhenIdle: true });
      this.#peers.set(path, peer);
    }
    return peer;
  }

  close(): void {
    this.#closing.abort();
    for (const peer of this.#peers.values()) peer.channel.destroy();
  }
}

/**
 * A worker on a cluster reaches the workers beside it directly; their sockets are in the same folder as its relay. For
 * any other worker, it connects to the relay and names the socket that it wants on the first line.
 */
function endpointOf(path: string): Endpoint {
  const relay = clusterRelay();
  if (relay === undefined || dirname(relay) === dirname(path)) return { path: findSocket(path) };
  const stream = connect(findSocket(relay));
  stream.write(`${path}\n`);
  return { stream };
}
