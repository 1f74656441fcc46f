import { firstLine } from "../../base/words";
import { MAX_EVENTS, type RuntimeEvent } from "../../contracts/dashboard/messages";

const MAX_TEXT_LENGTH = 500;

/**
 * What the runtime has done by itself, such as restarting an actor or adding a replica. Each event is written to the
 * runtime's log, and the latest are kept in memory for the dashboard.
 */
export class Events {
  readonly #latest: RuntimeEvent[] = [];

  /** `row` is the id of the row in the editor's tree that the event concerns. */
  add(kind: RuntimeEvent["kind"], text: string, row?: string): void {
    const event = { atMs: Date.now(), kind, text: firstLine(text).slice(0, MAX_TEXT_LENGTH), row };
    this.#latest.push(event);
    if (this.#latest.length > MAX_EVENTS) this.#latest.shift();
    console.error(`[${new Date(event.atMs).toISOString()}] ${event.text}`);
  }

  /** The span excludes `toMs`, so a caller that asks for consecutive spans gets each event once. */
  between(fromMs: number, toMs: number): RuntimeEvent[] {
    return this.#latest.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);
  }
}
