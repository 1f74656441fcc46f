import { setTimeout as sleep } from "node:timers/promises";
import type { ChangeNotifier } from "../../base/change-notifier";
import { ignore } from "../../base/deferred";
import type { Status } from "../../contracts/status";
import type { Session } from "./session";

const GATHER_MS = 30;

/**
 * Pushes the status to a client after each change, until the client goes. Changes are gathered, and a push waits until the
 * previous push has been sent. So a burst of changes, or a client that does not read, costs only one status in memory.
 */
export function pushStatus(session: Session, changes: ChangeNotifier, status: () => Status): void {
  let isDirty = false;
  let isPushing = false;

  async function push(): Promise<void> {
    isPushing = true;
    let costMs = 0;
    while (isDirty) {
      // A large status is pushed less often, so that pushing never takes more than a tenth of the runtime's time.
      await sleep(Math.max(GATHER_MS, 10 * costMs), undefined, { signal: session.signal });
      isDirty = false;
      const startedMs = performance.now();
      const sent = session.send({ event: "status", status: status() });
      costMs = performance.now() - startedMs;
      await sent;
    }
    isPushing = false;
  }

  const unsubscribe = changes.subscribe(() => {
    isDirty = true;
    if (!isPushing) push().catch(ignore);
  });
  session.signal.addEventListener("abort", unsubscribe);
}
