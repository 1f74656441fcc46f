import * as z from "zod/mini";
import { method, nothing, returns } from "../method";
import { VALUE_ID } from "./shared-ref";

const valueId = z.string().check(z.regex(VALUE_ID));
const byValueId = z.object({ id: valueId });
const byteCount = z.int().check(z.gte(0));

/** On the runtime's machine, clients read and write a value's file themselves. The last three methods are for clusters. */
export const valueMethods = {
  /** Makes the caller the owner of a value. `instance` names the shared actor or the member that has put it. */
  "values.add": method({
    params: z.extend(byValueId, { bytes: byteCount, instance: z.optional(z.string()) }),
    result: nothing,
    idempotent: true,
  }),
  "values.release": method({ params: byValueId, result: nothing, idempotent: true }),
  "values.write": method({
    params: z.extend(byValueId, { offset: byteCount, chunk: z.base64() }),
    result: nothing,
    idempotent: false,
  }),
  /** Gives the chunk of a value's file that begins at `offset`, in base 64. */
  "values.read": method({
    params: z.extend(byValueId, { offset: byteCount, keptBy: z.enum(["owner", "runtime"]) }),
    result: returns<string>(),
    idempotent: true,
  }),
  /** Which of these values neither an owner nor the runtime keeps. */
  "values.gone": method({ params: z.object({ ids: z.array(valueId) }), result: returns<string[]>(), idempotent: true }),
};
