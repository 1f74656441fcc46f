/** The sockets of one actor or family, by id and by the key of their member. */
export class SocketTable<Socket extends { readonly id: number; readonly key: string }> {
  readonly #byId = new Map<number, Socket>();
  readonly #byKey = new Map<string, Set<Socket>>();

  get size(): number {
    return this.#byId.size;
  }

  get(id: number): Socket | undefined {
    return this.#byId.get(id);
  }

  all(): Socket[] {
    return [...this.#byId.values()];
  }

  ofMember(key: string): Iterable<Socket> {
    return this.#byKey.get(key) ?? [];
  }

  hasMember(key: string): boolean {
    return this.#byKey.has(key);
  }

  add(socket: Socket): void {
    this.#byId.set(socket.id, socket);
    const ofMember = this.#byKey.get(socket.key) ?? new Set();
    this.#byKey.set(socket.key, ofMember.add(socket));
  }

  remove(socket: Socket): void {
    this.#byId.delete(socket.id);
    const ofMember = this.#byKey.get(socket.key);
    ofMember?.delete(socket);
    if (ofMember?.size === 0) this.#byKey.delete(socket.key);
  }
}
