import type { ActorInfo } from "../../contracts/actors/status";
import type { BatcherInfo } from "../../contracts/batchers/status";
import type { Method, Params, Result } from "../../contracts/control";
import { type Activity, type Sample, SAMPLE_MS } from "../../contracts/dashboard/activity";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { JobInfo } from "../../contracts/jobs/status";
import type { Status } from "../../contracts/status";
import { jobIdsIn } from "../../contracts/values/find-shared";
import { healthOf } from "../../views/health";

const ADVICE = 'Run "troupe stop", and the next command starts a runtime of this release.';
const WARNING = `The runtime is of an earlier release, which does not notice all that can be wrong. ${ADVICE}`;

const NEW_ACTOR_OPTIONS = ["backoff"];
const NEW_DEPLOYMENT_OPTIONS = ["startTimeoutS", "files", "maxConnections", "sticky", "stripRoute"];

const NEW_JOB_OPTIONS = ["retries", "backoff", "after", "envFile"];

const UNIMPAIRED = { lastCrash: "", lastCrashAtMs: null, impairment: null };

/** `send` passes the request on to the runtime. Its result lacks the fields that were added since. */
type Adapter<M extends Method> = (send: () => Promise<Result<M>>, params: Params<M>) => Promise<Result<M>> | Result<M>;

/**
 * A runtime outlives an upgrade, so a client may meet one of the first release. This class is the only place that knows
 * how that runtime differs. The rest of the client sees today's methods and results: what the runtime does not report
 * has a neutral value, and what it cannot do fails with `VERSION_MISMATCH`. That includes the editor's Deploy on an existing
 * application and Register Actor on a dead actor's name, which would otherwise drop options that the runtime cannot name.
 */
export class EarlierRuntime {
  /** The runtime does not say which actors `troupe.json` declares, except in its answer to a deploy. */
  #declaredActors: readonly string[] = [];

  readonly #adapters: { readonly [M in Method]?: Adapter<M> } = {
    "status.get": async (send) => this.completeStatus(await send()),
    "status.subscribe": async (send) => this.completeStatus(await send()),
    "config.apply": async (send, { variables }) => {
      if (variables) refuse("resolve ${env:…} in troupe.json");
      const applied = await send().catch(mentionNewKeys);
      this.#declaredActors = applied.actors;
      return { ...applied, families: [], schedules: [] };
    },
    "logs.find": (send, { name }) => {
      if (name === undefined) return refuse("give all logs at once");
      return send().catch((error: unknown) => {
        if (!hasCode(error, "LOG_NOT_FOUND") || !name.startsWith("pipeline-")) throw error;
        return refuse(`tell a pipeline's output from the rest of the log "pool"`);
      });
    },

    "actors.get": async (send) => {
      const found = await send();
      return found.info ? { ...found, info: completeActor(found.info, false) } : found;
    },
    "actors.spawn": (send, { options }) => withoutNewOptions(options, NEW_ACTOR_OPTIONS, send),
    "actors.family": (send, { target, options }) =>
      target ? withoutNewOptions(options, NEW_ACTOR_OPTIONS, send) : refuse("find a family by its name alone"),
    "actors.declaredSources": () => [],
    "actors.check": () => null,
    "actors.listEnded": () => [],
    "actors.registration": () => refuse("say which arguments and options a dead actor had"),
    "actors.edits": () => ({ isCodeEdited: false, isDeclaredDifferently: false }),
    "actors.resetMember": (_, { hasFamilyFailed }) =>
      hasFamilyFailed ? refuse("reset a member of a family that is down") : { isDone: false },
    "actors.restart": () => refuse("restart an actor"),
    "actors.release": () => refuse("release an actor"),

    "pool.checkOptions": (_, { names }) => refuse(`take the option "${names.join('" or "')}"`),
    "pool.lease": (send, { fileEnv }) => (fileEnv ? refuse('take the option "envFile"') : send()),

    "values.add": () => refuse("hold a shared value"),

    "batchers.create": (send, { options }) => withoutNewOptions(options, ["maxDeliveries"], send),
    "batchers.list": async (send) => (await send()).map(completeBatcher),

    "jobs.submit": async (send, { jobs, options }) => {
      if (jobs.some(({ args }) => jobIdsIn(args).length > 0)) refuse("pass a job's result to another job");
      return (await withoutNewOptions(options, NEW_JOB_OPTIONS, send)).map(completeJob);
    },
    "jobs.rerun": async (send) => (await send()).map(completeJob),
    "jobs.retry": () => refuse("retry a job in place"),
    "jobs.debug": async (send) => completeJob(await send()),
    "jobs.get": async (send) => completeJob(await send()),
    "jobs.list": async (send) => (await send()).map(completeJob),
    "jobs.wait": async (send) => completeJob(await send()),
    "jobs.poll": async (send) => completeJob(await send()),
    "jobs.cancel": async (send) => (await send()).map(completeJob),

    "schedules.list": () => [],
    "schedules.run": () => refuse("run schedules"),
    "schedules.pause": () => refuse("run schedules"),
    "schedules.resume": () => refuse("run schedules"),

    "dashboard.get": async (send) => completeActivity(await send()),

    "deployments.deploy": (send, { options }) => withoutNewOptions(options, NEW_DEPLOYMENT_OPTIONS, send),
    "deployments.definition": () => refuse("say which arguments and options an application has"),
    "deployments.update": () => refuse("update an application and keep its options"),
    "deployments.previewRollback": () => refuse("roll an application back, and keeps no earlier versions"),
    "deployments.rollback": () => refuse("roll an application back, and keeps no earlier versions"),
    "deployments.delete": (send) => send().then(() => ({ warnings: [] })),
    "deployments.status": async (send) => {
      const application = await send();
      return application && completeApplication(application);
    },
    "deployments.access": () => ({}),
    "deployments.settled": async (send) => {
      const settled = await send();
      return { ...settled, application: completeApplication(settled.application) };
    },
  };

  async request<M extends Method>(method: M, params: Params<M>, send: () => Promise<Result<M>>): Promise<Result<M>> {
    const adapter: Adapter<M> | undefined = this.#adapters[method];
    return adapter ? adapter(send, params) : send();
  }

  completeStatus(status: Status): Status {
    const isDeclared = (actor: ActorInfo): boolean =>
      actor.name !== null && this.#declaredActors.includes(actor.name) && !isSuperseded(actor, status.actors);
    const parts = {
      ...status,
      runtime: { ...status.runtime, ...UNIMPAIRED, warnings: [...status.runtime.warnings, WARNING] },
      applications: status.applications.map(completeApplication),
      actors: status.actors.map((actor) => completeActor(actor, isDeclared(actor))),
      batchers: status.batchers.map(completeBatcher),
      jobs: status.jobs.map(completeJob),
      schedules: [],
      sharedValues: [],
    };
    return { ...parts, health: healthOf(parts) };
  }
}

/** `what` follows "cannot". */
export function refuse(what: string): never {
  throw troupeError("VERSION_MISMATCH", `The runtime is of an earlier release, which cannot ${what}. ${ADVICE}`);
}

function withoutNewOptions<T>(options: unknown, names: readonly string[], send: () => T): T {
  const given = names.find((name) => (options as Record<string, unknown> | null | undefined)?.[name] !== undefined);
  return given === undefined ? send() : refuse(`take the option "${given}"`);
}

/** The runtime reads `troupe.json` itself, and takes a key that it does not know for a mistake. */
function mentionNewKeys(error: unknown): never {
  if (error instanceof Error && hasCode(error, "INVALID_CONFIG")) {
    error.message += `\nThe runtime is of an earlier release, which does not know the newer keys. ${ADVICE}`;
  }
  throw error;
}

/** A dead actor stays in the status after another has taken its name. */
function isSuperseded(actor: ActorInfo, all: readonly ActorInfo[]): boolean {
  const namesakes = all.filter(({ name, namespace }) => name === actor.name && namespace === actor.namespace);
  return actor !== (namesakes.find(({ state }) => state !== "DEAD") ?? namesakes.at(-1));
}

function completeActor(actor: ActorInfo, isDeclared: boolean): ActorInfo {
  const failedAlarms = { count: 0, latest: [] };
  const added = { ...UNIMPAIRED, isOutdated: false, failedAlarms, storageBytes: null, sockets: 0, isDeclared };
  return { ...actor, ...added, lastCrash: actor.lastCrash };
}

function completeBatcher(batcher: BatcherInfo): BatcherInfo {
  return { ...batcher, ...UNIMPAIRED, restarts: 0, failedBatches: 0 };
}

function completeJob(job: JobInfo): JobInfo {
  return { ...job, repeats: null, schedule: null, earlierAttempts: [], steps: null };
}

function completeApplication(application: ApplicationInfo): ApplicationInfo {
  const added = { ...UNIMPAIRED, restarts: 0, isOutdated: false };
  const deployments = application.deployments.map((deployment) => ({ ...deployment, ...added }));
  return { ...application, canRollBack: false, isRolledBack: false, deployments };
}

/** The runtime has one range. It reports each second's rates, which are near enough to that second's counts. */
function completeActivity(activity: Activity): Activity {
  const withCounts = ({ atMs, values }: Sample): Sample => ({
    atMs,
    values: { requests: Math.round(values.requestsPerS ?? 0), errors: Math.round(values.errorsPerS ?? 0), ...values },
  });
  return {
    ...activity,
    stepMs: SAMPLE_MS,
    samples: activity.samples.map(([series, samples]) => [series, samples.map(withCounts)]),
    warnings: [
      `The runtime is of an earlier release, which keeps five minutes of history, and none of batchers. ${ADVICE}`,
    ],
  };
}
