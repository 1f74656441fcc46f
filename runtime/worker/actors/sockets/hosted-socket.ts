import type { KnownSocket, SocketPhase } from "../../../contracts/actors/socket-traffic";
import { decodeValue, type ReviveHandle } from "../../../contracts/values/value-reader";
import { encodeValue } from "../../../contracts/values/value-writer";

/** One socket as a worker knows it. It outlasts the instances of its member. */
export class HostedSocket {
  readonly id: number;
  readonly key: string;
  phase: SocketPhase;
  hasJoined: boolean;

  /** The socket's data as the runtime has it. */
  #encoded: Uint8Array;
  #decoded: { readonly value: unknown } | undefined;

  constructor(
    known: KnownSocket,
    private readonly revive: ReviveHandle,
  ) {
    this.id = known.id;
    this.key = known.key;
    this.phase = known.phase;
    this.hasJoined = known.hasJoined;
    this.#encoded = known.data;
  }

  get data(): unknown {
    this.#decoded ??= { value: decodeValue(this.#encoded, this.revive) };
    return this.#decoded.value;
  }

  set data(value: unknown) {
    this.#decoded = { value };
  }

  /** Gives the encoded data if it has changed. A change that cannot be encoded is undone, and this throws. */
  takeChangedData(): Uint8Array | undefined {
    if (!this.#decoded) return undefined;
    try {
      const encoded = encodeValue(this.#decoded.value, "socket.data");
      if (Buffer.compare(encoded, this.#encoded) === 0) return undefined;
      // The bytes are copied, since a view would keep the encoder's whole slab in memory.
      this.#encoded = Uint8Array.from(encoded);
      return this.#encoded;
    } catch (error) {
      this.#decoded = undefined;
      throw error;
    }
  }
}
