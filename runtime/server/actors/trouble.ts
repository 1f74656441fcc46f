import { count } from "../../base/words";
import type { Impairment } from "../../contracts/condition";
import type { HostReport } from "../../contracts/worker";
import { actorCommand } from "../../views/command-lines";
import { UNRESPONSIVE_MS } from "../workers/responsiveness";
import { STUCK_MS } from "./actor-launcher";
import type { ActorSpec } from "./actor-spec";

// The words for an actor that does not answer, does not finish starting, or does not stop in time.

export function unresponsive(spec: ActorSpec, pid: number | null): Impairment {
  const command = restartCommand(spec);
  const advice = command ? `restart it with ${command}` : `end ${pid === null ? "that process" : `process ${pid}`}`;
  const message = `its process has not answered for ${UNRESPONSIVE_MS / 1000} s or more, as in an endless loop or a long computation. If that lasts, ${advice}.`;
  return { kind: "UNRESPONSIVE", message };
}

export function stuck(spec: ActorSpec): Impairment {
  const command = restartCommand(spec);
  const cause = "code" in spec.host ? ": its file's top level, its constructor or its onStart has not finished" : "";
  const advice = command ? `mend the code and reload it, or try again with ${command}` : "look at its log";
  const message = `its start has taken more than ${STUCK_MS / 1000} s${cause}. If that is not to be expected, ${advice}.`;
  return { kind: "STUCK", message };
}

/** Continues a sentence that begins with the actor. `report` is the last one of the run that was cut short. */
export function cutShort(limitMs: number, { members }: HostReport): string {
  const whose = members?.awake ? `${count(members.awake, "member")} had not stopped. Their` : "Its";
  return `did not stop within ${limitMs / 1000} s, and was ended. ${whose} running calls or onStop were cut short, and what those had not saved is lost.`;
}

/** Like `cutShort`, for a run that stopped in time. Empty if it saved everything. */
export function leftUnsaved({ members, unsaved }: HostReport): string {
  if (!unsaved) return "";
  const whose = members ? `the last changes of ${count(unsaved, "member")}` : "its last changes";
  return `could not save ${whose}. Its log says why.`;
}

/** Only the users' own actors and families can be restarted by hand. */
function restartCommand({ host }: ActorSpec): string | undefined {
  if (host.role !== "actor" && host.role !== "family") return undefined;
  if (host.name === undefined) return "troupe.actors.restart(handle)";
  return `"${actorCommand("restart", host.name, host.namespace)}"`;
}
