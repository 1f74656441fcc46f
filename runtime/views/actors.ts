import { count } from "../base/words";
import type { ActorInfo } from "../contracts/actors/status";
import { DEFAULT_NAMESPACE } from "../contracts/names";
import type { Inspection } from "../contracts/system-methods";

/** Its name, with its namespace where that is not the default one. */
export function actorLabel({ id, name, namespace }: ActorInfo): string {
  if (name === null) return `(${id})`;
  return namespace === DEFAULT_NAMESPACE ? name : `${namespace}/${name}`;
}

/** What is worth saying of an actor in a few words each. */
export function actorNotes({ durable, members, mailbox, restarts, warning, node }: ActorInfo): string[] {
  const notes = [
    node && `on ${node}`,
    members && `${members.awake.toLocaleString("en-US")} of ${count(members.total, "member")} awake`,
    durable && "durable",
    mailbox > 0 && `${count(mailbox, "call")} in mailbox`,
    restarts > 0 && count(restarts, "restart"),
    warning && "large state",
  ];
  return notes.filter((note): note is string => Boolean(note));
}

/** All that is known of an actor apart from its `state`, as names and values. */
export function actorFacts(actor: ActorInfo, inside: Inspection | undefined): [string, string][] {
  const { state, target, pid, node, durable, members, restarts, lastCrash, message, warning } = actor;
  const running = inside?.running.length ? `running ${inside.running.join(", ")}; ` : "";
  const facts: Record<string, string | false | null | undefined> = {
    Status: `${state}${pid === null ? "" : `, in process ${pid}`}${node === null ? "" : `, on ${node}`}${durable ? ", durable" : ""}`,
    Target: target,
    Members: members && `${members.total}, of which ${members.awake} awake`,
    Mailbox: state === "ALIVE" && (inside ? `${running}${inside.queued} waiting` : count(actor.mailbox, "call")),
    Restarts: String(restarts),
    [state === "DEAD" ? "Cause of death" : state === "PENDING" ? "Pending" : "Restarting because"]: message,
    "Last crash": lastCrash !== message && lastCrash,
    Warning: warning,
    Alarms: Object.entries(inside?.alarms ?? {})
      .map(([name, at]) => `${name} at ${at.toISOString()}`)
      .join(", "),
  };
  return Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
}
