import type { ActorOptions } from "troupe";

const POSTS_PER_MINUTE = 5;

/** One actor for all rooms and all servers. It runs one call at a time, so it needs no locks. */
export class RateLimiter {
  static options = { maxRestarts: -1 } satisfies ActorOptions;
  #minute = { startMs: Date.now(), posts: new Map<string, number>() };

  /** Whether the user may post now. */
  take(user: string) {
    if (Date.now() - this.#minute.startMs > 60_000) this.#minute = { startMs: Date.now(), posts: new Map() };
    const posts = (this.#minute.posts.get(user) ?? 0) + 1;
    this.#minute.posts.set(user, posts);
    return posts <= POSTS_PER_MINUTE;
  }
}
