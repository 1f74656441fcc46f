import type { AutoscalingOptions } from "../../contracts/options/types";

export const TICK_MS = 100;

export type ScalingConfig = Required<AutoscalingOptions>;

export interface ScalingState {
  readonly target: number;
  /** For how many ticks in a row more (positive) or fewer (negative) replicas have been wanted. */
  readonly streak: number;
}

/** `maxBatchSize` is that of a deployment that batches, whose replicas are meant to hold a whole batch. */
export function scalingConfig(options: AutoscalingOptions, maxBatchSize?: number): ScalingConfig {
  const { minReplicas = 1, downscaleDelayS = 600 } = options;
  return {
    minReplicas,
    maxReplicas: options.maxReplicas ?? 1,
    initialReplicas: options.initialReplicas ?? minReplicas,
    targetOngoingRequests: options.targetOngoingRequests ?? maxBatchSize ?? 2,
    upscalingFactor: options.upscalingFactor ?? 1,
    downscalingFactor: options.downscalingFactor ?? 1,
    upscaleDelayS: options.upscaleDelayS ?? 30,
    downscaleDelayS,
    downscaleToZeroDelayS: options.downscaleToZeroDelayS ?? downscaleDelayS,
    metricsIntervalS: options.metricsIntervalS ?? 10,
    lookBackPeriodS: options.lookBackPeriodS ?? 30,
  };
}

export function withinBounds({ minReplicas, maxReplicas }: ScalingConfig, replicas: number): number {
  return Math.max(minReplicas, Math.min(maxReplicas, replicas));
}

/** One tick's decision, for so many running replicas and an average load. */
export function decide(
  config: ScalingConfig,
  { target, streak }: ScalingState,
  running: number,
  load: number,
): ScalingState {
  if (running === 0) {
    return {
      streak,
      target: withinBounds(config, load > 0 ? Math.max(target, Math.ceil(config.upscalingFactor)) : target),
    };
  }

  const ideal = load / config.targetOngoingRequests;
  const damped = Math.ceil(
    running + (ideal > running ? config.upscalingFactor : config.downscalingFactor) * (ideal - running),
  );
  // A small factor could otherwise round every step down away.
  const wanted = withinBounds(config, Math.ceil(ideal) < running && damped === running ? running - 1 : damped);
  if (wanted === target) return { target, streak: 0 };

  const direction = Math.sign(wanted - target);
  const ticks = Math.sign(streak) === direction ? Math.abs(streak) + 1 : 1;
  const delayS =
    direction > 0 ? config.upscaleDelayS : target === 1 ? config.downscaleToZeroDelayS : config.downscaleDelayS;
  if (ticks <= Math.floor((delayS * 1000) / TICK_MS)) return { target, streak: direction * ticks };
  return { target: target > 1 ? Math.max(1, wanted) : wanted, streak: 0 };
}
