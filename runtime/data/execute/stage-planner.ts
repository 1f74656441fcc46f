// Decides which steps run together, where, and with what resources. Everything here is a pure function.
import { fits, GIB, type Resources, resourcesOf } from "../../contracts/cluster/resources";
import { LOCAL } from "../../contracts/cluster/status";
import { stageOptions } from "../../contracts/data/options";
import type { StageOptions } from "../../contracts/options/types";
import type { StageNeeds, WorkerLimits } from "../driver";
import type { PlacedStep, StagePlace } from "./prepare-step";
import type { Step, TaskOutput } from "./task";

/** What a run has to work with. */
export interface Hardware {
  /** The cluster on which exported code runs, which is `LOCAL` for this machine. */
  readonly cluster: string;
  /** The CPUs of the driver's machine. */
  readonly localCpus: number;
}

/** The steps between two barriers, with what comes before and after them. */
export interface Segment {
  readonly steps: readonly PlacedStep[];
  /** The size of the files that the segment reads. A segment that reads no files has none. */
  readonly inputBytes: number | undefined;
  readonly output: TaskOutput;
}

export interface StagePlan extends StageSize {
  /** As in `read → clean → score`. It is empty for a stage that only hands rows on. */
  readonly name: string;
  readonly place: StagePlace;
  readonly steps: readonly Step[];
  readonly output: TaskOutput;
  /** Set if the stage makes its calls one by one. It then has a single step. */
  readonly pace?: Pace | undefined;
  /** The variables of the steps' `envFile`. */
  readonly fileEnv?: Record<string, string> | undefined;
}

export interface Pace {
  readonly perS: number | undefined;
  readonly inFlight: number;
  readonly timeoutS: number | undefined;
}

export interface StageSize {
  /** The most blocks that the stage works on at once. */
  readonly concurrency: number;
  /** What each of those blocks takes from the run's budget. */
  readonly needs: Resources;
}

/** Neighbouring steps that run in one process, so that their rows need not be copied from one step to the next. */
type FusedSteps = [PlacedStep, ...PlacedStep[]];

/** Reading less than this takes no longer than starting a worker. */
const WORTH_A_WORKER_BYTES = 4 * 2 ** 20;
/** These stand for no limit, where the protocol wants a finite number. */
const ANY_MEMORY_MB = 2e6;
const ANY_IDLE_TIME_S = 2e6;
const MAX_CLUSTER_WORKERS = 10_000;
const WORKER_OPTIONS = ["concurrency", "cpus", "gpus", "memoryGb", "envFile"] as const;

/** The stages of one segment, of which there is at least one. Reading and writing join the steps beside them. */
export function planStages(segment: Segment, hardware: Hardware): StagePlan[] {
  const groups: PlacedStep[][] = segment.steps.length > 0 ? fuse(segment.steps) : [[]];
  return groups.map((group, index) => {
    const [first] = group;
    const place = first?.place ?? placeWithoutSteps(segment, hardware);
    const steps = group.map(({ step }) => step);
    const output = index === groups.length - 1 ? segment.output : "rows";

    const names = steps.map(({ name }) => name);
    if (index === 0 && segment.inputBytes !== undefined) names.unshift("read");
    if (typeof output === "object") names.push("write");
    const options = first?.transform.options ?? {};
    const size = sizeOf(place, options, hardware);
    return { name: names.join(" → "), place, steps, output, pace: paceOf(options), fileEnv: first?.fileEnv, ...size };
  });
}

/**
 * The stages that the coordinator has to admit before a run with these steps starts. Gives nothing if there is no need
 * to ask, because the run is local and each worker needs no more than some of this machine's CPUs.
 */
export function stagesToAdmit(steps: readonly PlacedStep[], hardware: Hardware): StageNeeds[] | undefined {
  const stages = fuse(steps)
    .map(([first]) => first)
    .filter(({ place }) => place !== "caller")
    .map(({ step, place, transform }) => ({
      subject: step.name,
      needs: sizeOf(place, transform.options, hardware).needs,
    }));
  const isModest = stages.every(({ needs }) => fits(needs, { CPU: hardware.localCpus }));
  return hardware.cluster === LOCAL && isModest ? undefined : stages;
}

/**
 * The workers of a stage that runs outside the caller. Exported functions share the caller's ordinary pool, unless
 * their workers have to reserve something, need other variables or are paced.
 *
 * A class runs in a pool of its own, and not as registered actors, because a pool already has the caller's
 * environment, grows on demand and ends with its caller.
 */
export function planWorkers(stage: StagePlan, hardware: Hardware): { isShared: boolean; limits: WorkerLimits } {
  const { cluster } = hardware;
  const { needs, pace, fileEnv } = stage;
  let limits: WorkerLimits = { maxWorkers: maxWorkersOf(stage, hardware) };
  if (cluster !== LOCAL || needs.GPU || needs.memory) {
    const maxMemoryMb = needs.memory ? (1024 * needs.memory) / GIB : ANY_MEMORY_MB;
    limits = { ...limits, maxMemoryMb, place: { cluster, needs } };
  }
  if (stage.place === "actors") {
    // A model is loaded once, however large it is and however long its stage waits.
    limits = { ...limits, maxMemoryMb: ANY_MEMORY_MB, idleTimeoutS: ANY_IDLE_TIME_S };
  }
  if (fileEnv) limits = { ...limits, fileEnv };
  if (pace?.timeoutS) limits = { ...limits, endsBlockedCalls: true };
  return { isShared: stage.place === "pool" && !limits.place && !fileEnv && !pace, limits };
}

function fuse(steps: readonly PlacedStep[]): FusedSteps[] {
  const groups: FusedSteps[] = [];
  for (const step of steps) {
    const last = groups.at(-1);
    if (last && canFuse(last[0], step)) last.push(step);
    else groups.push([step]);
  }
  return groups;
}

function canFuse(a: PlacedStep, b: PlacedStep): boolean {
  if (paceOf(a.transform.options) ?? paceOf(b.transform.options)) return false;
  const needSameWorkers = WORKER_OPTIONS.every((key) => a.transform.options[key] === b.transform.options[key]);
  return a.place === b.place && a.place !== "actors" && needSameWorkers;
}

function paceOf({ rate, inFlight, timeoutS }: StageOptions): Pace | undefined {
  if (rate === undefined && inFlight === undefined && timeoutS === undefined) return undefined;
  return { perS: rate?.perS, inFlight: inFlight ?? stageOptions.defaults.inFlight, timeoutS };
}

/** Mere reading is worth a worker only if the input is large, and its rows do not have to be sent back. */
function placeWithoutSteps({ inputBytes = 0, output }: Segment, { cluster }: Hardware): StagePlace {
  return cluster === LOCAL && output !== "rows" && inputBytes > WORTH_A_WORKER_BYTES ? "pool" : "caller";
}

function sizeOf(place: StagePlace, options: StageOptions, { cluster, localCpus }: Hardware): StageSize {
  const { inFlight, cpus, gpus, memoryGb } = options;
  // Calls that overlap mostly wait, and one process can do that for all of them.
  const concurrency = options.concurrency ?? (inFlight === undefined ? undefined : 1);
  // A closure may keep state, so by default it sees its rows one block at a time, in order.
  if (place === "caller") return { concurrency: concurrency ?? 1, needs: {} };

  // A concurrency above the machine's CPUs can be reached only if each block takes less than a whole CPU.
  const fittingCpus = cluster === LOCAL ? localCpus / (concurrency ?? 1) : Infinity;
  const defaultCpus = Math.min(stageOptions.defaults.cpus, fittingCpus);
  // The budget limits a stage that takes CPUs. Nothing would limit a stage that takes none.
  const defaultConcurrency = cpus === 0 ? localCpus : Infinity;
  return {
    concurrency: concurrency ?? defaultConcurrency,
    needs: resourcesOf({ cpus: cpus ?? defaultCpus, gpus, memoryGb }),
  };
}

/** The scheduler decides how many workers are at work. The pool's limit only has to be no lower than that. */
function maxWorkersOf({ concurrency, needs }: StageSize, { cluster, localCpus }: Hardware): number {
  if (!needs.CPU) return concurrency;
  return Math.min(concurrency, cluster === LOCAL ? Math.ceil(localCpus / needs.CPU) : MAX_CLUSTER_WORKERS);
}
