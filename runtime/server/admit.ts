import type * as z from "zod/mini";
import { check, checkNesting, overlay } from "../contracts/options/check";
import type { EnvironmentOptions, PlacementOptions } from "../contracts/options/types";
import { type CodeRef, formatTarget, type TargetRef } from "../contracts/target";
import type { CodeUse, ExportDescription } from "../contracts/worker";
import type { Services } from "./services";
import { resourceNeedOf } from "./workers/placement";

export interface Admitted<Options> {
  readonly code: CodeRef;
  readonly description: ExportDescription;
  /** The class's `static options`, with the given options laid over them. */
  readonly options: Options;
}

/**
 * Bundles a target as it is at this moment and has a worker load it, so that whatever is wrong with the target shows
 * before anything is stored. A worker does the loading because the runtime itself never runs a user's code.
 * `signal` gives up on a file whose top level does not finish.
 */
export async function admit<Schema extends z.ZodMiniType<EnvironmentOptions & PlacementOptions>>(
  { bundler, placement, clusters }: Services,
  target: TargetRef,
  schema: Schema,
  given: z.output<Schema>,
  signal?: AbortSignal,
  use: CodeUse = "actor",
): Promise<Admitted<z.output<Schema>>> {
  const code = await (use === "replica" ? bundler.freezeDeployable(target) : bundler.freeze(target));
  const description = await placement.describe(code, use, given, signal);
  checkNesting(description.options);
  const staticOptions = check(schema, description.options ?? {}, `"static options" of ${formatTarget(code)}`);
  const options = overlay(staticOptions, given);
  const resourceNeed = resourceNeedOf(options);
  if (resourceNeed) await clusters.admit(resourceNeed.cluster, formatTarget(code), resourceNeed.needs);
  return { code, description, options };
}
