import type { JobInfo } from "../jobs/status";
import { method, noParams, returns } from "../method";
import { byName } from "../params";
import type { ScheduleInfo } from "./status";

export const scheduleMethods = {
  "schedules.list": method({ params: noParams, result: returns<ScheduleInfo[]>(), idempotent: true }),
  "schedules.run": method({ params: byName, result: returns<JobInfo>(), idempotent: false }),
  "schedules.pause": method({ params: byName, result: returns<ScheduleInfo>(), idempotent: true }),
  "schedules.resume": method({ params: byName, result: returns<ScheduleInfo>(), idempotent: true }),
};
