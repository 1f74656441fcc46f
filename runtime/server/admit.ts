import type * as z from "zod/mini";
import { check, checkNesting, overlay } from "../contracts/options/check";
import type { EnvironmentOptions, PlacementOptions } from "../contracts/options/types";
import { type CodeRef, formatTarget, type TargetRef } from "../contracts/target";
import type { ExportDescription } from "../contracts/worker";
import type { Services } from "./services";
import { resourceNeedOf } from "./workers/placement";

export interface Admitted<Options> {
  readonly code: CodeRef;
  readonly description: ExportDescription;
  /** The class's own options, with those of the call laid over them. */
  readonly options: Options;
}

/** Freezes a target and has a worker load it, so that everything that can be wrong with it shows before it is stored. */
export async function admit<Schema extends z.ZodMiniType<EnvironmentOptions & PlacementOptions>>(
  { bundler, placement, clusters }: Services,
  target: TargetRef,
  schema: Schema,
  given: z.output<Schema>,
): Promise<Admitted<z.output<Schema>>> {
  const code = await bundler.freeze(target);
  const description = await placement.describe(code, given);
  checkNesting(description.options);
  const own = check(schema, description.options ?? {}, `"static options" of ${formatTarget(code)}`);
  const options = overlay(own, given);
  const place = resourceNeedOf(options);
  if (place) await clusters.admit(place.cluster, formatTarget(code), place.needs);
  return { code, description, options };
}
