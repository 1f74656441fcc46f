import * as z from "zod";
import { actorOptions, batcherOptions, deploymentOptions } from "../../protocol/option-schemas";
import type { WireError } from "../../protocol/wire-error";

/** The version of `state.json` and of the files that it refers to. */
export const FORMAT_VERSION = 1;

/** Ids and hashes become file names, so a state file must not be able to put a path there. */
const fileSafe = z.string().regex(/^[\w-]+$/);
const code = z.object({ bundle: fileSafe, file: z.string(), exportName: z.string() });
const location = z.object({ file: z.string(), line: z.int(), column: z.int() });
const wireError = z.custom<WireError>((value) => typeof (value as Partial<WireError> | null)?.message === "string");

const actor = z.object({
  id: fileSafe,
  name: z.string().optional(),
  namespace: z.string(),
  /** One record stands for all members of a family. */
  isFamily: z.boolean(),
  /** Only detached actors are stored. */
  isDetached: z.boolean(),
  code,
  /** The constructor's arguments, encoded, in base 64. */
  args: z.string(),
  options: actorOptions,
  /** The options without the class's own, for a reload to lay over those of the new class. */
  given: actorOptions,
  /** A dead actor's record stays for a while, so that its name can be told from one that was never used. */
  death: z.object({ error: wireError, isExpected: z.boolean(), hasRun: z.boolean() }).optional(),
});

/** One version of a deployment: its code and all of its settings. */
const revision = z.object({ code, args: z.string(), options: deploymentOptions, route: z.string() });

const deployment = z.object({
  name: z.string(),
  /** When it was first deployed. */
  startTimeMs: z.number(),
  target: revision,
  /** The latest revision that ran in full. It serves for as long as the target cannot. */
  lastGood: revision.optional(),
});

/** An application's id is its name. Its first deployment takes its HTTP requests. */
const application = z.object({ id: z.string(), deployments: z.tuple([deployment], deployment) });

const batcher = z.object({ id: fileSafe, name: z.string(), options: batcherOptions });

const job = z.object({
  id: fileSafe,
  code,
  cpus: z.int(),
  debug: z.boolean(),
  state: z.enum(["QUEUED", "RUNNING", "DONE", "FAILED", "CANCELLED", "TIMEOUT"]),
  message: z.string(),
  location: location.optional(),
  submittedAtMs: z.number(),
  startedAtMs: z.number().nullable(),
  endedAtMs: z.number().nullable(),
});

/** Where the front door last listened, so that URLs outlast a restart. */
const listener = z.object({ id: z.literal("http"), port: z.int().min(1).max(65_535) });

export const stateSchema = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  actors: z.array(actor),
  applications: z.array(application),
  batchers: z.array(batcher),
  jobs: z.array(job),
  listeners: z.array(listener),
});

export type State = z.output<typeof stateSchema>;
export type Collection = Exclude<keyof State, "formatVersion">;
export type RecordOf<C extends Collection> = State[C][number];

export type ActorRecord = RecordOf<"actors">;
export type ApplicationRecord = RecordOf<"applications">;
export type DeploymentRecord = z.output<typeof deployment>;
export type Revision = z.output<typeof revision>;
export type BatcherRecord = RecordOf<"batchers">;
export type JobRecord = RecordOf<"jobs">;

export function emptyState(): State {
  return { formatVersion: FORMAT_VERSION, actors: [], applications: [], batchers: [], jobs: [], listeners: [] };
}
