/** Methods that hosts answer themselves. No class can declare one by accident, since `#` marks a private name. */
export const SystemMethod = {
  /** Gives an `Inspection`, without waiting in the mailbox. */
  inspect: "#inspect",
  /** A family gives its members' keys. */
  keys: "#keys",
  /** Ends one member of a family. */
  kill: "#kill",
  /** Ends one member of a family and discards its stored state. */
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
/** A request may go to any replica of its deployment, so it names none of them. */
export const REPLICA_ADDRESS = "replica";

/** What is inside an actor, or inside one member of a family, right now. */
export interface Inspection {
  /** Its `state` property. */
  readonly state: unknown;
  /** The methods of the calls in progress. */
  readonly running: readonly string[];
  /** How many calls wait. */
  readonly queued: number;
  /** When each of its alarms is due. */
  readonly alarms: Readonly<Record<string, Date>>;
}
