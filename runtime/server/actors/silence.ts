import type { ActorState } from "../../contracts/actors/status";
import type { Impairment } from "../../contracts/condition";
import { troupeError } from "../../contracts/errors/errors";
import type { WorkerProcess } from "../workers/worker-process";
import type { ActorSpec } from "./actor-spec";
import { stuck, unresponsive } from "./trouble";

/** What tells whether an actor answers. */
interface Observed {
  readonly spec: ActorSpec;
  readonly state: ActorState;
  readonly worker: WorkerProcess | undefined;
  readonly isStuck: boolean;
}

/**
 * Why the actor leaves its calls unanswered, if it does: its process does not yield, or its start does not end. A family
 * with a stuck member is not silent, so that the member can be inspected and reset.
 */
export function silenceOf({ spec, state, worker, isStuck }: Observed): Impairment | undefined {
  if (state === "DEAD") return undefined;
  if (state === "ALIVE" && worker?.responsiveness.isUnresponsive) return unresponsive(spec, worker.pid);
  // A deployment has a rule of its own for a replica that is slow to start.
  return isStuck && spec.host.role !== "replica" ? stuck(spec) : undefined;
}

/** Rejects with `UNRESPONSIVE` if the actor's process does not answer now, or its start is stuck. */
export async function checkAnswers(actor: Observed): Promise<void> {
  const outcome = actor.state === "ALIVE" ? await actor.worker?.responsiveness.check() : undefined;
  const silence = silenceOf(actor);
  if (!silence && outcome !== "paused") return;
  const why = silence?.message ?? "it is paused in a debugger. Let it continue first.";
  throw troupeError("UNRESPONSIVE", `${actor.spec.subject} does not answer: ${why}`);
}
