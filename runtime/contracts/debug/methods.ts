import * as z from "zod/mini";
import { method, nothing, returns } from "../method";
import { byId } from "../params";
import type { DebugTarget } from "./target";

const byWatch = z.object({ watch: z.string() });
const byProcess = z.extend(byWatch, { pid: z.int() });

const subject = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("program") }),
  z.extend(byId, { kind: z.literal("actor") }),
  z.object({ kind: z.literal("replicas"), application: z.string(), deployment: z.optional(z.string()) }),
]);

export const debugMethods = {
  /** From now on, each process of the subject opens its inspector and is held back until a debugger is ready. */
  "debug.begin": method({ params: z.extend(byWatch, { subject }), result: nothing, idempotent: false }),
  /** Waits for the next process to attach to. Rejects once the watch has ended. */
  "debug.next": method({ params: byWatch, result: returns<DebugTarget>(), idempotent: false }),
  /** Says that the debugger has attached, which lets the process go on. */
  "debug.ready": method({ params: byProcess, result: nothing, idempotent: false }),
  /** Says that the debugger has left a process. The result is true if the process lives on. */
  "debug.left": method({ params: byProcess, result: returns<boolean>(), idempotent: false }),
  "debug.end": method({ params: byWatch, result: nothing, idempotent: false }),
};
