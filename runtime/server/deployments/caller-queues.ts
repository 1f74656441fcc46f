import type { ChangeNotifier } from "../../base/change-notifier";
import type { Session } from "../control/session";
import type { Deployment } from "./deployment";

/** The requests that wait in callers for a replica. A caller's queue counts as load until it is empty or the caller goes. */
export class CallerQueues {
  /** For each caller that has a queue, the function that stops watching for the end of that caller's connection. */
  readonly #stopWatching = new WeakMap<Deployment, Map<Session, () => void>>();

  constructor(private readonly changes: ChangeNotifier) {}

  set(deployment: Deployment, session: Session, queued: number): void {
    const stopWatching = this.#stopWatching.get(deployment) ?? new Map<Session, () => void>();
    this.#stopWatching.set(deployment, stopWatching);
    stopWatching.get(session)?.();
    stopWatching.delete(session);

    deployment.traffic.setQueue(session, queued > 0 ? () => queued : undefined);
    if (queued > 0) {
      const disown = session.own(() => this.set(deployment, session, 0));
      stopWatching.set(session, disown);
    }
    deployment.autoscaler?.wakeFromZero();
    this.changes.notify();
  }
}
