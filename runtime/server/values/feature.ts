import type { valueMethods } from "../../contracts/values/methods";
import { readChunk, valuePath } from "../../storage/value-file";
import type { Feature } from "../feature";
import type { Services } from "../services";
import type { KeptValues } from "./kept-values";
import { OwnedValues } from "./owned-values";

/** The values that `troupe.put` stores. Their owners write the files, and the runtime sees to it that the files go. */
export function valuesFeature(services: Services, kept: KeptValues): Feature<typeof valueMethods> {
  const owned = new OwnedValues(services);
  return {
    handlers: {
      "values.add": (request, session) => owned.add(request, session),
      "values.release": ({ id }) => owned.release(id),
      "values.write": (request, session) => owned.write(request, session),
      "values.read": ({ id, offset, keptBy }) =>
        readChunk(valuePath(services.workspace.valuesFolder(keptBy), id), offset).toString("base64"),
      "values.gone": ({ ids }) => ids.filter((id) => !owned.has(id) && !kept.has(id)),
    },
    begin() {
      owned.adoptStrays();
      kept.sweepSoon();
    },
    status: () => ({ sharedValues: [...owned.status(), ...kept.status((id) => owned.has(id))] }),
    // A process that was killed while it wrote a value has never told the runtime of the file.
    tidy: () => Promise.resolve(owned.adoptStrays()),
    close: () => Promise.resolve(owned.close()),
  };
}
