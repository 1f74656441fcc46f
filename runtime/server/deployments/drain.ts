import type { ServerResponse } from "node:http";
import { type Clock, sleep } from "../../base/clock";
import { count } from "../../base/words";
import type { StopDeadline } from "../stop-deadline";
import type { Application } from "./application";
import type { Deployment } from "./deployment";
import { CLEAN_UP_MS } from "./replica";

const POLL_MS = 10;
/** What a replica's stop may take beyond its grace period, to close its connections, clean up and exit. */
const OVERTIME_MS = CLEAN_UP_MS + 10_000;
const MAX_NAMED = 5;

export type DrainedApplication = Pick<Application, "ingress" | "deployments" | "queuedRequests">;

/** The front door's requests that have not been answered in full. */
export interface Requests {
  readonly underWay: readonly ServerResponse[];
  applicationOf(response: ServerResponse): DrainedApplication | undefined;
}

/**
 * Stops the replicas of all applications for a stop of the runtime, in an order that lets the requests under way finish:
 * no replica stops while a request that was accepted before the stop may still need it.
 *
 * An application that is kept for such a request serves any other request too, since the front door cannot tell who has
 * sent it. But nothing waits for those later requests except their own replica, so steady traffic cannot prolong the stop.
 * Every `gracefulShutdownTimeoutS` counts from the beginning of the stop.
 */
export class Drain {
  readonly #startedMs: number;
  /** The requests that were under way when the stop began, with their applications. */
  readonly #earlier: ReadonlyMap<ServerResponse, DrainedApplication | undefined>;

  constructor(
    private readonly applications: readonly DrainedApplication[],
    private readonly requests: Requests,
    private readonly clock: Clock,
    private readonly deadline: StopDeadline,
  ) {
    this.#startedMs = clock.monotonicMs();
    this.#earlier = new Map(requests.underWay.map((response) => [response, requests.applicationOf(response)]));
  }

  async run(): Promise<void> {
    await Promise.all(this.applications.map((application) => this.#stopIngress(application)));
    const ingresses = this.applications.map(({ ingress }) => ingress);
    const others = this.#deployments().filter((deployment) => !ingresses.includes(deployment));
    await Promise.all(others.map((deployment) => this.#stop(deployment)));
    // A slow client may still be reading what its replica has sent.
    const sent = new Set(this.requests.underWay.filter(({ headersSent }) => headersSent));
    const isRead = (): boolean => !this.requests.underWay.some((response) => sent.has(response));
    await this.#until(() => isRead() || !ingresses.some((ingress) => this.#isWithinGrace(ingress)));
  }

  /** A sentence on the deployments that still have replicas, if there are any. */
  describe(): string | undefined {
    const left = this.#deployments().filter(({ replicas }) => replicas.length > 0);
    const hasRequests = this.requests.underWay.length > 0;
    if (left.length === 0) return hasRequests ? "It waits for clients to read their responses." : undefined;
    const named = left.slice(0, MAX_NAMED).map(describeDeployment);
    if (left.length > MAX_NAMED) named.push(count(left.length - MAX_NAMED, "other deployment"));
    return `It waits for the requests and the onStop of ${named.join(", ")}.`;
  }

  async #stopIngress(application: DrainedApplication): Promise<void> {
    const { ingress } = application;
    if (!ingress) return;
    const isNeeded = (): boolean =>
      this.#mayBeCalled(application) || (this.#isWithinGrace(ingress) && this.#mayAwaitReplica(application));
    await this.#until(() => !isNeeded());
    const refused = this.#mayAwaitReplica(application) ? application.queuedRequests : 0;
    if (refused > 0) {
      this.deadline.cutShort(
        `Deployment "${ingress.record.name}" refused ${count(refused, "request")} that had reached no replica within gracefulShutdownTimeoutS (${graceS(ingress)} s).`,
      );
    }
    await this.#stop(ingress);
  }

  async #stop(deployment: Deployment): Promise<void> {
    // The next runtime is to know which version was running.
    deployment.promote();
    // Whole seconds count, so that a replica which has hardly waited stops just as it does in an update.
    const usedMs = Math.floor(this.#elapsedMs() / 1000) * 1000;
    deployment.shutDown({ cutShort: (sentence) => this.deadline.cutShort(sentence, { isLogged: true }) }, usedMs);
    // A replica that was already stopping, and is paused in a debugger, has no limit of its own.
    const limitMs = Math.max(usedMs, graceS(deployment) * 1000) + OVERTIME_MS;
    await this.#until(() => deployment.replicas.length === 0 || this.#elapsedMs() > limitMs);
  }

  /** Whether another application has an earlier request that still has time, and so may call this one. */
  #mayBeCalled(application: DrainedApplication): boolean {
    return this.requests.underWay.some((response) => {
      const caller = this.#earlier.get(response);
      return caller !== application && this.#isWithinGrace(caller?.ingress);
    });
  }

  /**
   * Whether an earlier request of the application may have yet to reach a replica. A small body is received in full before
   * its request goes to one. The queue does not say which requests it holds, so any that has no answer yet may be there.
   */
  #mayAwaitReplica(application: DrainedApplication): boolean {
    return this.requests.underWay.some((response) => {
      if (this.#earlier.get(response) !== application || response.headersSent) return false;
      return !response.req.complete || application.queuedRequests > 0;
    });
  }

  #isWithinGrace(deployment: Deployment | undefined): boolean {
    return deployment !== undefined && this.#elapsedMs() < graceS(deployment) * 1000;
  }

  #elapsedMs(): number {
    return this.clock.monotonicMs() - this.#startedMs;
  }

  #deployments(): Deployment[] {
    return this.applications.flatMap(({ deployments }) => [...deployments.values()]);
  }

  /** A router does not announce that its queue has emptied, so this polls. */
  async #until(isDone: () => boolean): Promise<void> {
    while (!isDone()) await sleep(this.clock, POLL_MS);
  }
}

function graceS({ settings }: Deployment): number {
  return settings.gracefulShutdownTimeoutS;
}

function totalOf({ replicas }: Deployment, figure: "ongoing" | "connections"): number {
  return replicas.reduce((sum, { activity }) => sum + (activity?.[figure] ?? 0), 0);
}

function describeDeployment(deployment: Deployment): string {
  const requests = totalOf(deployment, "ongoing") + deployment.traffic.queued;
  const connections = totalOf(deployment, "connections");
  const facts = [
    ...(requests > 0 ? [count(requests, "request")] : []),
    ...(connections > 0 ? [count(connections, "open connection")] : []),
    `up to ${graceS(deployment)} s`,
  ];
  return `"${deployment.replicas[0]?.name.app ?? ""}#${deployment.record.name}" (${facts.join(", ")})`;
}
