import { formatBytes } from "../base/byte-sizes";
import { count, firstLine, formatNumber } from "../base/words";
import type { FailedAlarm } from "../contracts/actors/alarms";
import type { ActorInfo, ActorState } from "../contracts/actors/status";
import { DEFAULT_NAMESPACE } from "../contracts/names";
import type { Inspection } from "../contracts/system-methods";
import { conditionNotes, conditionOf, describeLastCrash } from "./condition";
import { applicable } from "./notes";

/** The actor's name, with its namespace where that is not the default one. */
export function actorLabel({ id, name, namespace }: ActorInfo): string {
  if (name === null) return `(${id})`;
  return namespace === DEFAULT_NAMESPACE ? name : `${namespace}/${name}`;
}

export function actorNotes(actor: ActorInfo): string[] {
  const { state, durable, members, mailbox, warning, node, storageBytes, sockets } = actor;
  return applicable([
    ...conditionNotes(actor),
    failedAlarmsOf(actor) && count(actor.failedAlarms.count, "failed alarm"),
    warning && "warning",
    node && `on ${node}`,
    // Only a family that is up knows its members.
    members && (state === "ALIVE" ? describeMembers(members) : "family"),
    sockets > 0 && count(sockets, "socket"),
    durable && "durable",
    storageBytes ? `${formatBytes(storageBytes)} in storage` : false,
    mailbox > 0 && `${count(mailbox, "call")} in mailbox`,
  ]);
}

function describeMembers({ awake, total }: NonNullable<ActorInfo["members"]>): string {
  return total === 0 ? "no members" : `${formatNumber(awake)} of ${count(total, "member")} awake`;
}

/** Whose state a reset discards, as in `all members of "rooms"`. */
export function resetSubject(label: string, { key, isFamily }: { key: string | undefined; isFamily: boolean }): string {
  if (key) return `member "${key}" of "${label}"`;
  return isFamily ? `all members of "${label}"` : `"${label}"`;
}

export function describeReset(whose: string, isMissing: boolean | undefined): string {
  return isMissing ? `There is no ${whose}, so nothing was discarded.` : `Discarded the state of ${whose}.`;
}

/** Names the latest alarms that have been set aside, each with its cause. Empty if there are none. */
export function failedAlarmsOf({ failedAlarms }: ActorInfo): string {
  return failedAlarms.latest.map(describeFailedAlarm).join(", ");
}

export function describeFailedAlarm({ name, key, message }: FailedAlarm): string {
  const owner = key === null ? "" : ` of "${key}"`;
  return `"${name}"${owner} (${firstLine(message)})`;
}

/** All that is known of an actor, as names and values, except for the contents of its `state` and its `storage`. */
export function actorFacts(actor: ActorInfo, inspection: Inspection | undefined): [string, string][] {
  const { state, target, pid, node, durable, members, restarts, lastCrash, message, warning, impairment, isOutdated } =
    actor;
  const status = [
    conditionOf(state, actor).state,
    pid !== null && `in process ${pid}`,
    node !== null && `on ${node}`,
    durable && "durable",
  ];
  const alarms = Object.entries(inspection?.alarms ?? {}).map(([name, at]) => `${name} at ${at.toISOString()}`);
  const sockets = inspection ? (inspection.sockets ?? 0) : actor.sockets;
  const failedAlarms = inspection ? (inspection.failedAlarms ?? []) : actor.failedAlarms.latest;
  // A member is shown with the facts of its family, which may be about another member.
  const ofFamily = members && inspection ? " of the family" : "";
  const facts: Record<string, string | false | null> = {
    Status: applicable(status).join(", "),
    [`Problem${ofFamily}`]: impairment?.message ?? null,
    Target: target,
    Code: isOutdated && "outdated: its source has been edited since, and a reload takes that up",
    [`Members${ofFamily}`]: members && `${members.total}, of which ${members.awake} awake`,
    Mailbox: state === "ALIVE" && describeMailbox(actor, inspection),
    Sockets: sockets > 0 && `${formatNumber(sockets)} open`,
    Storage: actor.storageBytes ? `${formatBytes(actor.storageBytes)}${members ? " for all members" : ""}` : false,
    Restarts: String(restarts),
    [messageHeading(state)]: message,
    "Last crash": lastCrash !== message && describeLastCrash(actor),
    [`Warning${ofFamily}`]: warning,
    Alarms: listed(alarms),
    "Failed alarms": listed(failedAlarms.map(describeFailedAlarm)),
  };
  return Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
}

/** Each item but the first goes on a line of its own. */
function listed(items: readonly string[]): string {
  return items.join(",\n  ");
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
