import * as z from "zod/mini";
import { method, returns } from "../method";
import type { Activity } from "./messages";

export const dashboardMethods = {
  "dashboard.get": method({ params: z.object({ sinceMs: z.number() }), result: returns<Activity>(), idempotent: true }),
};
