import * as z from "zod/mini";
import { method, noParams, nothing, returns } from "../method";
import { byName } from "../params";
import type { ActorIdentity } from "../values/handle-ref";
import type { BatcherInfo } from "./status";

export const batcherMethods = {
  "batchers.create": method({
    params: z.extend(byName, { options: z.unknown() }),
    result: returns<ActorIdentity>(),
    idempotent: false,
  }),
  "batchers.get": method({ params: byName, result: returns<ActorIdentity>(), idempotent: true }),
  "batchers.list": method({ params: noParams, result: returns<BatcherInfo[]>(), idempotent: true }),
  "batchers.delete": method({ params: byName, result: nothing, idempotent: false }),
};
