import * as z from "zod/mini";
import type { WireError } from "./errors/wire-error";
import { method, noParams, nothing, returns } from "./method";
import { nameSchema } from "./options/schemas";
import { byName, tokens } from "./params";
import type { Status } from "./status";

const hello = z.object({
  protocol: z.int(),
  role: z.enum(["editor", "program", "worker"]),
  pid: z.optional(z.int()),
  debugWatch: z.optional(z.string()),
  tokens: z.optional(tokens),
  /** The client's Node, which the runtime goes on with if its own is removed. */
  node: z.optional(z.object({ path: z.string(), isElectron: z.boolean() })),
});

/** The methods that concern the runtime as a whole, and all of its features at once. */
export const runtimeMethods = {
  /** The first request of every connection. */
  hello: method({ params: hello, result: returns<Greeting>(), idempotent: false }),
  "runtime.stop": method({ params: noParams, result: nothing, idempotent: false }),
  "status.get": method({ params: noParams, result: returns<Status>(), idempotent: true }),
  /** Gives the status now, and pushes it again after each change. */
  "status.subscribe": method({ params: noParams, result: returns<Status>(), idempotent: true }),
  /** Without a name, gives all logs. */
  "logs.find": method({
    params: z.extend(z.partial(byName), { namespace: z.optional(nameSchema) }),
    result: returns<LogSource[]>(),
    idempotent: true,
  }),
  "config.apply": method({
    params: z.object({
      /** Present if the file has placeholders: the caller's own values for them, which are only compared with the runtime's. */
      variables: z.optional(z.record(z.string(), z.string())),
    }),
    result: returns<AppliedConfig>(),
    idempotent: false,
  }),
};

export type ClientRole = z.output<typeof hello>["role"];

export interface Greeting {
  readonly pid: number;
  readonly version: string;
  readonly protocol: number;
  /** See `PROTOCOL_REVISION`. The first release leaves it out. */
  readonly revision?: number;
  /** Tells a client whether this runtime is its own: a copied project brings a copy of `runtime.json` along. */
  readonly stateFolder: string;
}

export interface LogSource {
  readonly label: string;
  readonly path: string;
  /** True if nothing more will be written to the file. */
  readonly isComplete?: boolean;
}

/** The names that `troupe.json` declares. */
export interface AppliedConfig {
  readonly applications: string[];
  readonly actors: string[];
  readonly families: string[];
  readonly batchers: string[];
  readonly schedules: string[];
  /** What became of the things that the file no longer declares, and what else the user should know. */
  readonly notes: string[];
}

/** The one line that a starting runtime writes to its standard output. */
export type StartOutcome =
  { readonly kind: "ready" | "taken" } | { readonly kind: "failed"; readonly error: WireError };
