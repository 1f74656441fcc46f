import type { valueMethods } from "../../contracts/values/methods";
import { readChunk, valuePath } from "../../storage/value-file";
import type { Handlers } from "../control/session";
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

/** Has those of a feature's methods that store arguments keep the shared values in them. */
export function keepingValues(feature: Feature, kept: KeptValues): Feature {
  const own = feature.handlers as Handlers;
  const keeping: Partial<Handlers> = {
    "actors.spawn": (request, session) =>
      kept.during([request.args], () => own["actors.spawn"](request, session), {
        isRenewal: request.replaces !== undefined,
      }),
    "deployments.deploy": (request, session) =>
      kept.during([request.args], () => own["deployments.deploy"](request, session)),
    "deployments.update": (request, session) =>
      kept.during([request.args ?? ""], () => own["deployments.update"](request, session), { isRenewal: true }),
    "jobs.submit": (request, session) => {
      const args = request.jobs.map((job) => job.args);
      return kept.during(args, () => own["jobs.submit"](request, session));
    },
  };
  const replaced = Object.entries(keeping).filter(([method]) => Object.hasOwn(own, method));
  return { ...feature, handlers: { ...own, ...Object.fromEntries(replaced) } };
}
