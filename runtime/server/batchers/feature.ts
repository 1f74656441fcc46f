import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import type { batcherMethods } from "../../contracts/batchers/methods";
import type { BatcherInfo } from "../../contracts/batchers/status";
import type { Config } from "../../contracts/config";
import { forEntry } from "../config-entries";
import { Declarations } from "../declarations";
import type { ConfigPlan, Feature } from "../feature";
import type { Services } from "../services";
import { unresolvedOf } from "../unresolved";
import { Batchers } from "./batchers";

/** How long a status waits for batchers that are still reading their journals, rather than show them as empty. */
const START_WAIT_MS = 3000;
/** How long `troupe.json` waits for the same before it removes a batcher, since only then is an empty one known to be so. */
const PRUNE_WAIT_MS = 10_000;

/** Named batchers. `warn` hears of rows on disk that belong to no batcher. */
export function batchersFeature(services: Services, warn: (message: string) => void): Feature<typeof batcherMethods> {
  const batchers = new Batchers(services, warn);
  const statusReady = (): Promise<void> => batchers.started(AbortSignal.timeout(START_WAIT_MS)).catch(ignore);
  return {
    handlers: {
      "batchers.create": (request, { signal }) => batchers.create(request, signal),
      "batchers.get": ({ name }) => batchers.get(name),
      "batchers.list": () => statusReady().then(() => batchers.status()),
      "batchers.delete": ({ name }, { signal }) => batchers.delete(name, signal),
    },
    status: () => ({ batchers: batchers.status() }),
    statusReady,
    logsOf: (name) => batchers.logsOf(name),
    planConfig: (config) => planBatchers(config, services, batchers),
    tidy: () => batchers.tidy(),
  };
}

/** Creates the batchers that `troupe.json` declares. A batcher that it no longer declares is removed only if it is empty. */
async function planBatchers(config: Config, { store, workspace }: Services, batchers: Batchers): Promise<ConfigPlan> {
  const declared = Object.entries(config.batchers ?? {});
  for (const [name, options] of declared) {
    await forEntry(workspace.root, { kind: "batcher", name }, () => batchers.refuseIfDifferent(name, options));
  }
  const declarations = new Declarations(store, "batcher");
  return {
    declared: { batchers: declared.map(([name]) => name) },
    async apply() {
      // These begin in one tick, so that the store writes all of them or none.
      const applying = declared.map(([name, options]) => {
        const unresolved = unresolvedOf(config.written.batchers?.[name]);
        return batchers.declare({ name, options, unresolved }, (id) => declarations.add(id));
      });
      return (await Promise.all(applying)).flat();
    },
    async prune() {
      const stale = declarations.stale();
      if (stale.length > 0) await batchers.started(AbortSignal.timeout(PRUNE_WAIT_MS)).catch(ignore);
      const notes: string[] = [];
      for (const id of stale) {
        const outcome = await batchers.deleteIfEmpty(id);
        if (!outcome) await declarations.forget(id);
        else if (outcome.isDeleted) notes.push(`Removed batcher "${outcome.info.name}".`);
        else notes.push(`Kept batcher "${outcome.info.name}", which ${reasonToKeep(outcome.info)}.`);
      }
      return notes;
    },
  };
}

function reasonToKeep({ rows, failedBatches }: BatcherInfo): string {
  if (rows > 0) return `still holds ${count(rows, "row")}`;
  if (failedBatches > 0) return `has set ${count(failedBatches, "batch", "batches")} aside`;
  return "is not running, and may hold rows";
}
