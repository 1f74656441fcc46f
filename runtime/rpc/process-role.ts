import type { BatchWatcher } from "../contracts/deployments/metrics";
import type { RunningJob } from "../contracts/jobs/running-job";
import { sharedBetweenCopies } from "../contracts/shared-state";

/** What this process is to Troupe. The program's entry point sets the role once, before any user code runs. */
export type ProcessRole = GuestRole | ProgramRole | WorkerRole | JobRole;

/** A process that Troupe did not start, such as a test runner that imports the SDK. */
interface GuestRole {
  readonly kind: "guest";
}

/** A program under `troupe run`. */
interface ProgramRole {
  readonly kind: "program";
  readonly home: Home;
  /** Set if the editor launched the program under the debugger: the watch that covers the workers that it uses. */
  readonly debugWatch: string | undefined;
}

/** A process that hosts actors, a replica or pool functions. */
interface WorkerRole {
  readonly kind: "worker";
  readonly home: Home;
  /** Set on a cluster: the socket through which this worker reaches the workers of other machines. */
  readonly relay: string | undefined;
}

/** The process of one attempt of a job. */
interface JobRole {
  readonly kind: "job";
  readonly home: Home;
  readonly job: RunningJob;
}

/** The workspace whose runtime `connect()` means. */
export interface Home {
  readonly root: string;
  readonly stateFolder: string;
}

/** What a process serves. A worker is started ahead of need, so it gets its assignment later than its role. */
export type Assignment =
  | { readonly kind: "pool"; readonly socket: string }
  | { readonly kind: "replica"; readonly application: string; readonly batchWatcher?: BatchWatcher | undefined };

/** The role and the assignment, in the form in which the first release reads and writes them. */
const shared = sharedBetweenCopies<{
  home: Home & { readonly isWorker: boolean; readonly isGuest?: true };
  debugWatch: string;
  relay: string;
  job: RunningJob;
  poolSocket: string;
  application: string;
  batchWatcher: BatchWatcher;
}>();

export function processRole(): ProcessRole {
  const { home, job } = shared;
  if (!home || home.isGuest) return { kind: "guest" };
  if (job) return { kind: "job", home, job };
  if (home.isWorker) return { kind: "worker", home, relay: shared.relay };
  return { kind: "program", home, debugWatch: shared.debugWatch };
}

export function setProcessRole(role: Exclude<ProcessRole, GuestRole>): void {
  if (processHome()) throw new Error(`This process is already a ${processRole().kind}, and cannot be a ${role.kind}.`);
  shared.home = { root: role.home.root, stateFolder: role.home.stateFolder, isWorker: role.kind !== "program" };
  if (role.kind === "program") shared.debugWatch = role.debugWatch;
  if (role.kind === "worker") shared.relay = role.relay;
  if (role.kind === "job") shared.job = role.job;
}

export function assignment(): Assignment | undefined {
  const { poolSocket, application, batchWatcher } = shared;
  if (poolSocket !== undefined) return { kind: "pool", socket: poolSocket };
  if (application !== undefined) return { kind: "replica", application, batchWatcher };
  return undefined;
}

export function setAssignment(given: Assignment): void {
  if (given.kind === "pool") {
    shared.poolSocket = given.socket;
  } else {
    shared.application = given.application;
    shared.batchWatcher = given.batchWatcher;
  }
}

/** The workspace of a process that Troupe started. A guest has none. */
export function processHome(): Home | undefined {
  return shared.home?.isGuest ? undefined : shared.home;
}

/** A copy of the first release knows nothing of a test's isolation, but its plain `connect()` goes to the home. */
export function redirectEarlierCopies({ root, stateFolder }: Home): void {
  if (!processHome()) shared.home = { root, stateFolder, isWorker: false, isGuest: true };
}

/** Whether the runtime started this process, as a worker or for a job. Such a process ends with its runtime. */
export function isSupervised(): boolean {
  // Every call to a family asks this, so it does without the object that `processRole` makes.
  return shared.home?.isWorker === true;
}

/** The relay socket of a worker on a cluster. No other process has one. */
export function clusterRelay(): string | undefined {
  const role = processRole();
  return role.kind === "worker" ? role.relay : undefined;
}
