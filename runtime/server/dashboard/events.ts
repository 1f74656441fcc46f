import { shortened } from "../../base/words";
import type { RuntimeEvent } from "../../contracts/dashboard/activity";
import { maskSecrets } from "../../storage/known-secrets";
import { failureLineOf } from "../../views/cause";
import { log } from "../runtime-log";

const MAX_TEXT_LENGTH = 500;

/**
 * What the runtime has done by itself, such as restarting an actor or adding a replica. Each event is written to the
 * runtime's log, and waits here until the dashboard's recorder takes it.
 */
export class Events {
  readonly #waiting: RuntimeEvent[] = [];

  /** `row` is the id of the row in the editor's tree that the event concerns. */
  add(kind: RuntimeEvent["kind"], text: string, row?: string): void {
    const line = failureLineOf({ message: maskSecrets(text) });
    this.#waiting.push({ atMs: Date.now(), kind, text: shortened(line, MAX_TEXT_LENGTH), row });
    log(shortened(line, 2 * MAX_TEXT_LENGTH));
  }

  /** The events since the previous call. */
  take(): RuntimeEvent[] {
    return this.#waiting.splice(0);
  }
}
