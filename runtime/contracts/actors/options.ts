import * as z from "zod";
import { atLeast, environment, limit, nameSchema, placement, seconds } from "../options/common";
import type { ActorOptions, FamilyOptions } from "../options/types";

const methodOptions = z.strictObject({
  group: z.string().min(1).optional(),
  readOnly: z.boolean().optional(),
  maxTaskRetries: atLeast(-1).optional(),
  retryExceptions: z.boolean().optional(),
});

/** A class's `static options` may serve for an actor or a family, so one schema takes the options of both. */
export const actorOptions = z.strictObject({
  ...environment,
  ...placement,
  name: nameSchema.optional(),
  namespace: nameSchema.optional(),
  getIfExists: z.boolean().optional(),
  lifetime: z.enum(["owned", "detached"], { error: 'must be "owned" or "detached"' }).optional(),
  durable: z.boolean().optional(),
  shared: z.boolean().optional(),
  maxRestarts: atLeast(-1).optional(),
  maxTaskRetries: atLeast(-1).optional(),
  retryExceptions: z.boolean().optional(),
  maxConcurrency: atLeast(1).optional(),
  concurrencyGroups: z.record(z.string().min(1), atLeast(1)).optional(),
  maxPendingCalls: limit.optional(),
  methods: z.record(z.string(), methodOptions).optional(),
  sleepAfterS: seconds.optional(),
}) satisfies z.ZodType<ActorOptions & FamilyOptions>;
