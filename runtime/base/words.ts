import { DEFAULT_NAMESPACE } from "../contracts/names";
import type { ActorInfo, BatcherInfo, DeploymentMetrics, JobInfo } from "../contracts/status";
import type { Inspection } from "../contracts/system-methods";

/** "340 ms", "2.5 s", "4 min 10 s", "3 h 5 min". */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** How long a job ran; empty until it has ended. */
export function jobDuration({ startedAtMs, endedAtMs }: JobInfo): string {
  return startedAtMs === null || endedAtMs === null ? "" : formatDuration(endedAtMs - startedAtMs);
}

/** A message without the log lines that may follow it. */
export function firstLine(text: string): string {
  return text
    .split("\n", 1)
    .join()
    .replace(/ The end of its log:$/, "");
}

export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Text as one word of a POSIX shell, whatever it holds. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** "1 actor", "2 actors". */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString("en-US")} ${amount === 1 ? noun : plural}`;
}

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

/** A deployment's traffic in a few words each; nothing before its first request. */
export function trafficNotes({
  requests,
  errors,
  ongoing,
  queued,
  latencyMs,
  batchSizes,
}: DeploymentMetrics): string[] {
  const sizes = Object.entries(batchSizes);
  const batches = sizes.reduce((sum, [, amount]) => sum + amount, 0);
  const items = sizes.reduce((sum, [size, amount]) => sum + Number(size) * amount, 0);
  const notes = [
    requests > 0 && count(requests, "request"),
    errors > 0 && count(errors, "error"),
    latencyMs.p50 !== null && `p50 ${latencyMs.p50} ms, p99 ${String(latencyMs.p99)} ms`,
    ongoing > 0 && `${ongoing} running`,
    queued > 0 && `${queued} queued`,
    batches > 0 && `batches of ${(items / batches).toFixed(1)}`,
  ];
  return notes.filter((note): note is string => Boolean(note));
}

/** How full a batcher is and how fast its rows move, in a few words each. */
export function batcherNotes(batcher: BatcherInfo): string[] {
  const { rows, maxRows, unfinishedBatches, waitingProducers, addedPerS, finishedPerS } = batcher;
  const notes = [
    `${Math.floor((100 * rows) / maxRows)}% full`,
    addedPerS + finishedPerS > 0 &&
      `${addedPerS.toLocaleString("en-US")} in, ${finishedPerS.toLocaleString("en-US")} out/s`,
    unfinishedBatches > 0 && `${count(unfinishedBatches, "batch", "batches")} in work`,
    waitingProducers > 0 && `${count(waitingProducers, "producer")} waiting`,
  ];
  return notes.filter((note): note is string => Boolean(note));
}
