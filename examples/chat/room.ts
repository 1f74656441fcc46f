import { EventEmitter, on } from "node:events";
import { connect, currentCall, type FamilyOptions } from "troupe";
import type { RateLimiter } from "./rate-limiter";

export interface Message {
  user: string;
  text: string;
  at: Date;
}

/** One member of a family for each room. Its `state` is on disk before a post is answered. */
export class Room {
  static options = {
    durable: true,
    // A stream holds a slot for as long as it lasts, so listeners get slots of their own.
    concurrencyGroups: { listeners: 1000 },
    methods: { history: { readOnly: true }, listen: { group: "listeners", readOnly: true } },
  } satisfies FamilyOptions;

  state = { messages: [] as Message[] };
  readonly #events = new EventEmitter().setMaxListeners(0);

  /** Says whether the message was accepted. */
  async post(user: string, text: string) {
    const limiter = await (await connect()).actors.get<RateLimiter>("limiter");
    if (!(await limiter.take(user))) return false;
    const message = { user, text, at: new Date() };
    this.state.messages = [...this.state.messages.slice(-99), message];
    this.#events.emit("post", message);
    return true;
  }

  history() {
    return this.state.messages;
  }

  async *listen() {
    for await (const [message] of on(this.#events, "post", { signal: currentCall().signal })) yield message as Message;
  }
}
