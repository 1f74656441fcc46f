import type { FailedAlarm } from "./actors/alarms";
import type { StorageEntry, StorageListOptions } from "./actors/storage";

/** Methods that hosts answer themselves. No class can declare such a method by accident, since `#` marks a private name. */
export const SystemMethod = {
  /** Gives an `Inspection`, without waiting in the mailbox. Its argument, if any, says which entries to give. */
  inspect: "#inspect",
  /** Lists the keys of a family's members. */
  keys: "#keys",
  /** Ends one member of a family. */
  kill: "#kill",
  /** Ends one member of a family and discards all that is stored for it. */
  reset: "#reset",
  /** Tells a pool worker which code a function's key stands for. */
  define: "#define",
  /** Has a pool worker run one block of a pipeline. */
  stage: "#stage",
  /** Hands an HTTP request to a replica. */
  http: "#http",
} as const;

/** A family has a process to itself, and so does a pool worker, so their callers need no id to address them. */
export const FAMILY_ADDRESS = "family";
export const POOL_ADDRESS = "pool";
/** A request may go to any replica of its deployment, so its address names no particular replica. */
export const REPLICA_ADDRESS = "replica";

/** What is inside an actor, or inside one member of a family, right now. */
export interface Inspection {
  /** The instance's `state` property. */
  readonly state: unknown;
  /** The methods of the calls in progress. */
  readonly running: readonly string[];
  /** How many calls wait. */
  readonly queued: number;
  /** How many WebSockets are open. Absent if there are none. */
  readonly sockets?: number;
  /** When each alarm is due, by name. */
  readonly alarms: Readonly<Record<string, Date>>;
  /** The alarms that have used up their tries and were set aside. Absent if there are none. */
  readonly failedAlarms?: readonly FailedAlarm[];
  /** One page of the entries in `storage`. Absent if there are none, unless options asked for some. */
  readonly entries?: readonly StorageEntry[];
  /** The options that give the next page of entries. Absent if there are no more. */
  readonly nextPage?: StorageListOptions;
}
