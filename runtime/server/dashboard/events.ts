import { firstLine } from "../../base/words";
import { MAX_EVENTS, type RuntimeEvent } from "../../contracts/dashboard/messages";

const MAX_TEXT_LENGTH = 500;

/** The latest of the things that the runtime has done by itself. They are kept in memory, and written to its log. */
export class Events {
  readonly #latest: RuntimeEvent[] = [];

  add(kind: RuntimeEvent["kind"], text: string, row?: string): void {
    const event = { atMs: Date.now(), kind, text: firstLine(text).slice(0, MAX_TEXT_LENGTH), row };
    if (this.#latest.push(event) > MAX_EVENTS) this.#latest.shift();
    console.error(`[${new Date(event.atMs).toISOString()}] ${event.text}`);
  }

  /** The end is left out, so that each event falls in one of a series of such spans. */
  between(fromMs: number, toMs: number): RuntimeEvent[] {
    return this.#latest.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);
  }
}
