// Format 2 of the runtime's records. Like format 1, it must never import a schema that is in use elsewhere.
//
// The records of jobs have moved from `state.json` to `jobs.journal`. The journals of actors and batchers may hold kinds
// of record that the first release would misread, which is why that release has to refuse this format.
import * as z from "zod/mini";
import * as format1 from "./format-1";

const { actors, applications, batchers, jobs } = format1.recordSchemas;

/** The keys of a declaration that hold placeholders, as `troupe.json` wrote them. See `server/unresolved.ts`. */
const unresolved = z.optional(z.record(z.string(), z.unknown()));

/** A reload that has begun. `server/actors/pending-update.ts` says how it ends. */
const pendingUpdate = z.extend(z.pick(actors, { code: true, args: true, options: true, given: true }), {
  updateId: z.string(),
  unresolved,
});

const deployment = applications.shape.deployments.def.element;

const revision = z.extend(deployment.shape.target, {
  /** The globs of the `files` option, and the hash of what they matched when this revision was made. */
  files: z.optional(z.object({ globs: z.array(z.string()), digest: z.string() })),
  unresolved,
});

/** What an application was until a deploy changed it. */
const earlierApplication = z.object({
  endpoint: applications.shape.endpoint,
  deployments: z.array(z.object({ name: z.string(), target: revision })),
});

const earlierAttempt = z.extend(z.pick(jobs, { attempt: true, state: true, message: true, location: true }), {
  endedAtMs: z.number(),
});

/** `server/schedules/schedule.ts` says how the fields change. The id is the schedule's name. */
const schedule = z.looseObject({
  id: z.string(),
  /** The entry of `troupe.json`, without the values of its placeholders. */
  given: z.looseObject({ cron: z.string(), target: z.string() }),
  unresolved,
  isPaused: z.boolean(),
  /** Each of the schedule's times up to this one has been run or skipped. */
  handledUntilMs: z.number(),
  latestJob: z.optional(z.object({ id: z.string(), atMs: z.number() })),
  /** Set if no job could be made of the latest run. */
  failedSubmission: z.optional(z.object({ atMs: z.number(), message: z.string(), location: jobs.shape.location })),
  skipped: z.optional(z.object({ count: z.number(), lastAtMs: z.number() })),
});

/** The schema of one record of each collection. */
export const recordSchemas = {
  ...format1.recordSchemas,
  actors: z.extend(actors, {
    /** Names the latest reload or deploy that has changed the actor. */
    updateId: z.optional(z.string()),
    pendingUpdate: z.optional(pendingUpdate),
    unresolved,
  }),
  batchers: z.extend(batchers, { unresolved }),
  schedules: schedule as z.ZodMiniObject<typeof schedule.shape>,
  applications: z.extend(applications, {
    /** For an application that `troupe.json` has renamed: its new name. */
    successor: z.optional(z.string()),
    deployments: z.array(z.extend(deployment, { target: revision, lastGood: z.optional(revision) })),
    /** What a rollback can return to, the oldest first. Absent if no deploy has changed the application since format 1. */
    history: z.optional(z.array(earlierApplication)),
    /** Set from a rollback until the next deploy. */
    isRolledBack: z.optional(z.boolean()),
  }),
  jobs: z.extend(jobs, {
    /** The message without the end of a log. */
    summary: z.optional(z.string()),
    /** Set from the start of a cancellation, so that the next runtime completes one that a crash has interrupted. */
    isCancelling: z.optional(z.boolean()),
    /** For a debug run: the job that it repeats. */
    repeats: z.optional(z.string()),
    /** The schedule that started the job. */
    schedule: z.optional(z.string()),
    /** The jobs and arrays that must be done before the job starts. */
    dependencies: z.optional(z.array(z.string())),
    /** For a job that has failed only because another was not done: that job. */
    failedDependency: z.optional(z.string()),
    /** How many of its `retries` the job has used. */
    failures: z.optional(z.number()),
    /** The job does not start before this time, which ends the wait after a failure. */
    retryAtMs: z.optional(z.number()),
    earlierAttempts: z.optional(z.array(earlierAttempt)),
  }),
};

/** The collections of `jobs.journal`. */
export const jobCollectionsSchema = z.object({
  jobs: z.array(recordSchemas.jobs),
  counters: z.array(recordSchemas.counters),
});

export const stateSchema = z.extend(format1.stateSchema, {
  formatVersion: z.literal(2),
  actors: z.array(recordSchemas.actors),
  applications: z.array(recordSchemas.applications),
  batchers: z.array(recordSchemas.batchers),
  /** Absent until the first schedule is deployed. */
  schedules: z.optional(z.array(recordSchemas.schedules)),
  // An upgrade from format 1 leaves these two in the file, and the store then moves them to the journal.
  ...z.partial(jobCollectionsSchema).shape,
});
