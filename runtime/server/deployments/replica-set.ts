import type { HttpTraits } from "../../contracts/deployments/metrics";
import type { StopReason } from "../../contracts/worker";
import type { Revision } from "../store/records";
import { type PlannedReplica, planReplicas, type ReplicaGoal } from "./plan";
import type { Replica } from "./replica";
import { haveSameCode, haveSameReplicas } from "./revision";

export interface ReplicaSetGoal extends ReplicaGoal {
  readonly target: Revision;
  readonly fallback: Revision | undefined;
  /** Whether a running replica may be given the target's `userConfig`, in place of starting a new replica. */
  readonly mayReconfigure: boolean;
  /** False during the wait that follows a failure. */
  readonly mayStart: boolean;
}

export interface ReplicaSetOwner {
  /** Starts a replica, which the set then owns. */
  startReplica(revision: Revision): Replica;
  /** An old replica is about to be stopped early, because its successor needs its resources. */
  makingRoom(old: Replica): void;
  /** A replica has finished stopping, and has left the set. */
  replicaLeft(): void;
}

interface LiveReplica extends PlannedReplica {
  readonly replica: Replica;
}

/** The replicas of one deployment, of whatever version. It carries out the steps that `planReplicas` decides on. */
export class ReplicaSet {
  #all: Replica[] = [];

  constructor(private readonly owner: ReplicaSetOwner) {}

  /** The oldest comes first. A replica that is stopping stays here until it has gone. */
  get all(): readonly Replica[] {
    return this.#all;
  }

  get servingCount(): number {
    return this.#all.filter(({ isServing }) => isServing).length;
  }

  get ongoingRequests(): number {
    return this.#all.reduce((sum, { activity }) => sum + (activity?.ongoing ?? 0), 0);
  }

  get openConnections(): number {
    return this.#all.reduce((sum, { activity }) => sum + (activity?.connections ?? 0), 0);
  }

  /** As the newest replica that has started gives it. */
  get httpTraits(): HttpTraits | undefined {
    return this.#all.findLast(({ isServing }) => isServing)?.activity?.httpTraits;
  }

  /** If the deployment batches: its `maxBatchSize`, as the newest replica that has reported gives it. */
  get maxBatchSize(): number | undefined {
    return this.#all.findLast(({ activity }) => activity)?.activity?.batching?.maxBatchSize;
  }

  runningCountOf(revision: Revision): number {
    return this.#all.filter((each) => each.state === "RUNNING" && haveSameReplicas(each.revision, revision)).length;
  }

  /** Takes the next step towards the goal. Repeating this before anything has changed does nothing. */
  stepTowards(goal: ReplicaSetGoal): void {
    const { target, fallback } = goal;
    const live = this.#all.filter(({ state }) => state !== "STOPPING").map((replica) => classify(replica, goal));
    // A replica that is being reconfigured still serves, and needs no stand-in.
    const updating = this.#all.filter(({ state }) => state === "UPDATING").length;
    const plan = planReplicas({ ...goal, fallbackReplicas: Math.max(0, goal.fallbackReplicas - updating) }, live);

    const reconfigurable = goal.mayReconfigure ? live.filter((each) => canBeReconfigured(each, target)) : [];
    const reconfigured = reconfigurable.slice(0, plan.startTarget);
    for (const { replica } of reconfigured) replica.reconfigure(target);
    for (const each of plan.stop) {
      if (!reconfigured.includes(each)) this.stop(each.replica);
    }
    this.#makeRoomFor(target);
    if (goal.mayStart) {
      this.#start(target, plan.startTarget - reconfigured.length);
      if (fallback) this.#start(fallback, plan.startFallback);
    }
    for (const replica of this.#all) replica.applyLimit();
  }

  stop(replica: Replica, why?: StopReason, usedMs?: number): void {
    void replica.stop(why, usedMs).then(() => {
      this.#all = this.#all.filter((other) => other !== replica);
      this.owner.replicaLeft();
    });
  }

  #start(revision: Revision, amount: number): void {
    for (let started = 0; started < amount; started++) this.#all.push(this.owner.startReplica(revision));
  }

  /** With no room for both versions, as with one GPU, an old replica has to go before its successor can start. */
  #makeRoomFor(target: Revision): void {
    const isTarget = ({ revision }: Replica): boolean => haveSameReplicas(revision, target);
    const waiting = this.#all.find((replica) => isTarget(replica) && replica.actor.waitReason);
    // A replica that is stopping is about to free its resources anyway.
    if (!waiting || this.#all.some(({ state }) => state === "STOPPING")) return;
    const old = this.#all.find((replica) => !isTarget(replica) && replica.isServing && waiting.isWaitingFor(replica));
    if (!old) return;
    this.owner.makingRoom(old);
    this.stop(old);
  }
}

/** A replica that is being reconfigured does not yet run as the target, but does go on serving as an old version. */
function classify(replica: Replica, { target, fallback }: ReplicaSetGoal): LiveReplica {
  if (haveSameReplicas(replica.revision, target)) {
    return { replica, version: "target", isRunning: replica.state === "RUNNING" };
  }
  const isFallback = fallback !== undefined && haveSameReplicas(replica.revision, fallback);
  return { replica, version: isFallback ? "fallback" : "outdated", isRunning: replica.isServing };
}

function canBeReconfigured({ replica, version }: LiveReplica, target: Revision): boolean {
  return version !== "target" && replica.state === "RUNNING" && haveSameCode(replica.revision, target);
}
