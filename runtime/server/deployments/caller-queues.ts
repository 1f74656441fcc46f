import type { ChangeNotifier } from "../../base/change-notifier";
import type { Session } from "../control/session";
import type { Deployment } from "./deployment";

/** The requests that wait in callers for a replica. A caller's queue counts as load until it is empty or the caller goes. */
export class CallerQueues {
  /** For each caller that has a queue, the function that stops watching for the end of that caller's connection. */
  readonly #disowners = new WeakMap<Deployment, Map<Session, () => void>>();

  constructor(private readonly changes: ChangeNotifier) {}

  set(deployment: Deployment, session: Session, queued: number): void {
    const disowners = this.#disowners.get(deployment) ?? new Map<Session, () => void>();
    this.#disowners.set(deployment, disowners);
    disowners.get(session)?.();
    disowners.delete(session);

    deployment.traffic.setQueue(session, queued > 0 ? () => queued : undefined);
    if (queued > 0) {
      const disown = session.own(() => this.set(deployment, session, 0));
      disowners.set(session, disown);
    }
    deployment.autoscaler?.wakeFromZero();
    this.changes.notify();
  }
}
