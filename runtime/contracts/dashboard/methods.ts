import * as z from "zod/mini";
import { method, returns } from "../method";
import type { Activity } from "./activity";

const query = z.object({
  sinceMs: z.number(),
  /** The `spanMs` of one of the ranges; the shortest by default. */
  rangeMs: z.optional(z.number()),
  /** The series that are wanted; all by default. */
  series: z.optional(z.array(z.string())),
});

export const dashboardMethods = {
  "dashboard.get": method({ params: query, result: returns<Activity>(), idempotent: true }),
};
