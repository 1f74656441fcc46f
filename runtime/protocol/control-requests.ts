import * as z from "zod";
import { nameSchema } from "./option-schemas";

const target = z.object({ file: z.string().min(1), exportName: z.string().min(1) });
/** Options are checked later, by the schema of their own kind, which gives better messages. */
const work = { target, args: z.base64(), options: z.unknown() };
const byId = z.object({ id: z.string() });
const byName = z.object({ name: nameSchema });
const nothing = z.object({});

/** The parameters of every control request. Only the runtime loads these schemas; clients import their types. */
export const requestSchemas = {
  hello: z.object({ protocol: z.int(), role: z.enum(["editor", "program", "worker"]) }),
  "runtime.stop": nothing,
  "status.get": nothing,
  "status.subscribe": nothing,
  "logs.find": byName,

  "actors.spawn": z.object(work),
  "actors.get": byName,
  "actors.list": nothing,
  "actors.kill": z.object({ id: z.string().optional(), name: nameSchema.optional() }),
  "actors.locate": byId,
  "actors.fate": byId.extend({ incarnation: z.string() }),

  "deployments.deploy": z.object(work),
  "deployments.status": byName,
  "deployments.settled": byName,
  "deployments.delete": byName,
  "deployments.routes": z.object({ application: z.string(), deployment: z.string(), after: z.string() }),

  "batchers.create": byName.extend({ options: z.unknown() }),
  "batchers.get": byName,
  "batchers.list": nothing,
  "batchers.delete": byName,

  "jobs.submit": z.object({ ...work, cwd: z.string(), env: z.record(z.string(), z.string()), debug: z.boolean() }),
  "jobs.get": byId,
  "jobs.list": nothing,
  "jobs.wait": byId,
  "jobs.cancel": byId,
  "jobs.inspector": byId,
  "jobs.release": byId,
};

export const requestEnvelope = z.object({ id: z.int(), method: z.string(), params: z.unknown() });

export type Method = keyof typeof requestSchemas;
export type Params<M extends Method> = z.output<(typeof requestSchemas)[M]>;
