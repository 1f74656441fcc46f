import * as z from "zod/mini";
import { nameSchema, nonEmptyText } from "./options/schemas";

// Parameters that the control methods of several features take.

export const byId = z.object({ id: z.string() });
export const byName = z.object({ name: nameSchema });

export const targetRef = z.object({ file: nonEmptyText, exportName: nonEmptyText });

/** Something to create. Its options are checked later by their own option set, which gives better messages. */
export const creation = z.object({ target: targetRef, args: z.base64(), options: z.unknown() });

/** The working folder and the variables of the caller, which its jobs and pool workers are to have too. */
export const callerEnvironment = z.object({ cwd: z.string(), env: z.record(z.string(), z.string()) });

const resourceName = z
  .string()
  .check(
    z.regex(/^(?!(cpus?|gpus?|memoryGb)$)./, { error: 'must be written "CPU", "GPU" or "memory", which is in bytes' }),
  );

export const resources = z.record(resourceName, z.number().check(z.gte(0)));

/** Tokens for clusters, by the name of the variable that holds each. */
export const tokens = z.record(z.string(), z.string());
