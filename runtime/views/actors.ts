import { count, formatNumber } from "../base/words";
import type { ActorInfo, ActorState } from "../contracts/actors/status";
import { DEFAULT_NAMESPACE } from "../contracts/names";
import type { Inspection } from "../contracts/system-methods";
import { applicable } from "./notes";

/** The actor's name, with its namespace where that is not the default one. */
export function actorLabel({ id, name, namespace }: ActorInfo): string {
  if (name === null) return `(${id})`;
  return namespace === DEFAULT_NAMESPACE ? name : `${namespace}/${name}`;
}

export function actorNotes({ durable, members, mailbox, restarts, warning, node }: ActorInfo): string[] {
  return applicable([
    node && `on ${node}`,
    members && `${formatNumber(members.awake)} of ${count(members.total, "member")} awake`,
    durable && "durable",
    mailbox > 0 && `${count(mailbox, "call")} in mailbox`,
    restarts > 0 && count(restarts, "restart"),
    warning && "large state",
  ]);
}

/** All that is known of an actor, as names and values, except for the contents of its `state` property. */
export function actorFacts(actor: ActorInfo, inspection: Inspection | undefined): [string, string][] {
  const { state, target, pid, node, durable, members, restarts, lastCrash, message, warning } = actor;
  const status = [state, pid !== null && `in process ${pid}`, node !== null && `on ${node}`, durable && "durable"];
  const alarms = Object.entries(inspection?.alarms ?? {}).map(([name, at]) => `${name} at ${at.toISOString()}`);
  const facts: Record<string, string | false | null> = {
    Status: applicable(status).join(", "),
    Target: target,
    Members: members && `${members.total}, of which ${members.awake} awake`,
    Mailbox: state === "ALIVE" && describeMailbox(actor, inspection),
    Restarts: String(restarts),
    [messageHeading(state)]: message,
    "Last crash": lastCrash !== message && lastCrash,
    Warning: warning,
    Alarms: alarms.join(", "),
  };
  return Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

function describeMailbox({ mailbox }: ActorInfo, inspection: Inspection | undefined): string {
  if (!inspection) return count(mailbox, "call");
  const waiting = `${inspection.queued} waiting`;
  return inspection.running.length > 0 ? `running ${inspection.running.join(", ")}; ${waiting}` : waiting;
}

function messageHeading(state: ActorState): string {
  if (state === "DEAD") return "Cause of death";
  return state === "PENDING" ? "Pending" : "Restarting because";
}
