// Format 2 of the runtime's records. Like format 1, it must never import a schema that is in use elsewhere.
//
// The records of jobs have moved from `state.json` to `jobs.journal`. The journals of actors and batchers may hold kinds
// of record that the first release would misread, which is why that release has to refuse this format.
import * as z from "zod/mini";
import * as format1 from "./format-1";

/** The schema of one record of each collection. */
export const recordSchemas = {
  ...format1.recordSchemas,
  jobs: z.extend(format1.recordSchemas.jobs, { summary: z.optional(z.string()) }),
};

/** The collections of `jobs.journal`. */
export const jobCollectionsSchema = z.object({
  jobs: z.array(recordSchemas.jobs),
  counters: z.array(recordSchemas.counters),
});

export const stateSchema = z.extend(format1.stateSchema, {
  formatVersion: z.literal(2),
  // An upgrade from format 1 leaves these two in the file, and the store then moves them to the journal.
  ...z.partial(jobCollectionsSchema).shape,
});
