import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import { sharedBetweenCopies } from "../contracts/shared-state";
import { TEMPORARY_PREFIX, Workspace } from "./workspace";

/**
 * Keeps a test's process, and the processes and threads that it starts, away from real workspaces. Each project's state
 * folder is replaced by a temporary one, whose name follows from the project's path. So all of them find the same
 * runtime, whichever starts it, and nothing is made until one does.
 */
export interface Isolation {
  /** How the paths of the state folders begin. */
  readonly prefix: string;
  /** The project that is meant where none is named. */
  readonly root: string;
  /** The project that the test's current folder belongs to, for which `root` stands in. */
  readonly replacedRoot: string;
  /** An isolation is claimed while a connection that was made with `asDefault` is open. */
  readonly phase: "unclaimed" | "claimed" | "stopping";
  /** Whether a runtime may also be started while the isolation is unclaimed. */
  readonly startsOnDemand: boolean;
  /** How often the state folders have been removed. */
  readonly removals: number;
}

/** Carries the isolation to child processes and threads, as JSON. */
const ISOLATION_VARIABLE = "TROUPE_ISOLATION";

const OWNER_IN_NAME = new RegExp(`^${TEMPORARY_PREFIX}(\\d+)-`);

/** The environment alone would not do, since tests replace and restore it. */
const shared = sharedBetweenCopies<{ isolation: Isolation }>();

export function currentIsolation(): Isolation | undefined {
  return shared.isolation ?? inheritedIsolation();
}

/** The isolation that was set up here, as opposed to in a parent process or thread. */
export function ownIsolation(): Isolation | undefined {
  return shared.isolation;
}

export function setOwnIsolation(isolation: Isolation): void {
  shared.isolation = isolation;
  process.env[ISOLATION_VARIABLE] = JSON.stringify(isolation);
}

export function dropInheritedIsolation(): void {
  if (!shared.isolation) Reflect.deleteProperty(process.env, ISOLATION_VARIABLE);
}

/** An isolation that lets nothing start yet. */
export function newIsolation(root: string): Isolation {
  const name = `${TEMPORARY_PREFIX}${process.pid}-${randomBytes(6).toString("hex")}-`;
  return {
    prefix: join(temporaryFolder(), name),
    root,
    replacedRoot: Workspace.find(undefined).root,
    phase: "unclaimed",
    startsOnDemand: false,
    removals: 0,
  };
}

/** The workspace that a client means by the folder `given`, or by naming none. */
export function workspaceToUse(given: string | undefined): Workspace {
  const root = rootToUse(given);
  const isolation = currentIsolation();
  if (!isolation) return new Workspace(root);
  refuseIfClosed();
  return new Workspace(root, isolation.prefix + createHash("sha256").update(root).digest("hex").slice(0, 8));
}

/** The project that a client means. A test's child process that runs in another project means that project. */
export function rootToUse(given: string | undefined): string {
  const found = Workspace.find(given);
  const isolation = currentIsolation();
  if (!isolation || given !== undefined) return found.root;
  return found.isInUse && found.root !== isolation.replacedRoot ? found.root : isolation.root;
}

/** Code that outlives its test must neither reach the real workspace nor leave a new runtime behind. */
export function refuseIfClosed(): void {
  const isolation = currentIsolation();
  if (!isolation) return;
  const isOpen = isolation.phase === "claimed" || (isolation.phase === "unclaimed" && isolation.startsOnDemand);
  if (isOpen) return;
  throw troupeError(
    "CLOSED",
    "The test's temporary runtime has been closed, and Troupe does not fall back to the real workspace. " +
      "Await this work before the test ends, or call connect({ temporary: true, asDefault: true }) again.",
  );
}

/** The state folders that have been made so far. */
export function stateFoldersOf({ prefix }: Isolation): string[] {
  const parent = dirname(prefix);
  // The temporary folder itself may have been cleaned away.
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  const paths = readdirSync(parent).map((name) => join(parent, name));
  return paths.filter((path) => path.startsWith(prefix));
}

/** The id of the test's process, if this is the workspace of an isolation. */
export function isolatingProcessOf(workspace: Workspace): number | undefined {
  const match = OWNER_IN_NAME.exec(basename(workspace.stateFolder));
  return match ? Number(match[1]) : undefined;
}

/** The real path of the system's temporary folder, which is made again if it has been cleaned away. */
export function temporaryFolder(): string {
  mkdirSync(tmpdir(), { recursive: true, mode: 0o700 });
  return realpathSync.native(tmpdir());
}

function inheritedIsolation(): Isolation | undefined {
  const text = process.env[ISOLATION_VARIABLE];
  if (!text) return undefined;
  try {
    const isolation = JSON.parse(text) as Isolation;
    if (basename(isolation.prefix).startsWith(TEMPORARY_PREFIX)) return isolation;
  } catch {
    // The error below says what is wrong.
  }
  throw troupeError("INVALID_ARGUMENT", `${ISOLATION_VARIABLE} has a value that Troupe did not give it. Unset it.`);
}
