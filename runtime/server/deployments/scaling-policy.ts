import { autoscalingOptions } from "../../contracts/deployments/options";
import type { AutoscalingOptions } from "../../contracts/options/types";

/** The policy decides once a tick, and counts its delays in ticks. */
export const TICK_MS = 100;

export type ScalingConfig = Required<AutoscalingOptions>;

export interface ScalingState {
  /** How many replicas there should be. */
  readonly target: number;
  /** For how many ticks in a row more (positive) or fewer (negative) replicas than the target have been wanted. */
  readonly streak: number;
}

/** `maxBatchSize` is that of a deployment that batches, each of whose replicas is meant to hold a whole batch. */
export function scalingConfig(given: AutoscalingOptions, maxBatchSize?: number): ScalingConfig {
  const options = autoscalingOptions.withDefaults(given);
  return {
    ...options,
    initialReplicas: options.initialReplicas ?? options.minReplicas,
    targetOngoingRequests: given.targetOngoingRequests ?? maxBatchSize ?? options.targetOngoingRequests,
    downscaleToZeroDelayS: options.downscaleToZeroDelayS ?? options.downscaleDelayS,
  };
}

export function withinBounds({ minReplicas, maxReplicas }: ScalingConfig, replicas: number): number {
  return Math.max(minReplicas, Math.min(maxReplicas, replicas));
}

/** One tick's decision, given the number of running replicas and the average load. */
export function decide(config: ScalingConfig, state: ScalingState, running: number, load: number): ScalingState {
  const { target, streak } = state;
  if (running === 0) {
    // Requests are waiting with no replica to serve them, so no delay applies.
    const atLeast = load > 0 ? Math.ceil(config.upscalingFactor) : 0;
    return { streak, target: withinBounds(config, Math.max(target, atLeast)) };
  }

  const wanted = wantedReplicas(config, running, load);
  if (wanted === target) return { target, streak: 0 };

  const direction = Math.sign(wanted - target);
  const ticksWanted = Math.sign(streak) === direction ? Math.abs(streak) + 1 : 1;
  const delayTicks = Math.floor((delayS(config, target, wanted) * 1000) / TICK_MS);
  if (ticksWanted <= delayTicks) return { target, streak: direction * ticksWanted };
  // The way down to zero stops at one replica, since the last step has a delay of its own.
  return { target: target > 1 ? Math.max(1, wanted) : wanted, streak: 0 };
}

function wantedReplicas(config: ScalingConfig, running: number, load: number): number {
  const ideal = load / config.targetOngoingRequests;
  const factor = ideal > running ? config.upscalingFactor : config.downscalingFactor;
  const damped = Math.ceil(running + factor * (ideal - running));
  // With a small factor, rounding up would cancel every step down.
  const isStuck = Math.ceil(ideal) < running && damped === running;
  return withinBounds(config, isStuck ? running - 1 : damped);
}

function delayS(config: ScalingConfig, target: number, wanted: number): number {
  if (wanted > target) return config.upscaleDelayS;
  return target === 1 ? config.downscaleToZeroDelayS : config.downscaleDelayS;
}
