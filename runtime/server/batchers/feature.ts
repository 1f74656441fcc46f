import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import type { batcherMethods } from "../../contracts/batchers/methods";
import type { Config } from "../../contracts/config";
import { Declarations } from "../declarations";
import type { ConfigPlan, Feature } from "../feature";
import type { Services } from "../services";
import { Batchers } from "./batchers";

/** How long a status waits for batchers that are still reading their journals, rather than show them as empty. */
const START_WAIT_MS = 3000;

/** Named batchers. */
export function batchersFeature(services: Services): Feature<typeof batcherMethods> {
  const batchers = new Batchers(services);
  const statusReady = (): Promise<void> => batchers.started(AbortSignal.timeout(START_WAIT_MS)).catch(ignore);
  return {
    handlers: {
      "batchers.create": (request, { signal }) => batchers.create(request, signal),
      "batchers.get": ({ name }) => batchers.get(name),
      "batchers.list": () => statusReady().then(() => batchers.status()),
      "batchers.delete": ({ name }) => batchers.delete(name),
    },
    status: () => ({ batchers: batchers.status() }),
    statusReady,
    logsOf: (name) => batchers.logsOf(name),
    planConfig: (config, { signal }) => planBatchers(config, services, batchers, signal),
  };
}

/** Creates the batchers that `troupe.json` declares. A batcher that it no longer declares is removed only if it is empty. */
function planBatchers(config: Config, { store }: Services, batchers: Batchers, signal: AbortSignal): ConfigPlan {
  const declared = Object.entries(config.batchers ?? {});
  for (const [name, options] of declared) batchers.refuseIfDifferent(name, options);
  const declarations = new Declarations(store, "batcher");
  return {
    declared: { batchers: declared.map(([name]) => name) },
    async apply() {
      for (const [name, options] of declared) {
        const { id } = await batchers.create({ name, options }, signal);
        await declarations.add(id);
      }
      return [];
    },
    async prune() {
      const notes: string[] = [];
      for (const id of declarations.stale()) {
        const batcher = await batchers.infoById(id, signal);
        // Only a batcher that is alive knows for certain that it is empty.
        if (batcher && (batcher.rows > 0 || batcher.state !== "ALIVE")) {
          notes.push(`Kept batcher "${batcher.name}", which still holds ${count(batcher.rows, "row")}.`);
          continue;
        }
        if (batcher) {
          await batchers.delete(batcher.name);
          notes.push(`Removed batcher "${batcher.name}".`);
        }
        await declarations.forget(id);
      }
      return notes;
    },
  };
}
