import { existsSync, statSync } from "node:fs";
import { KeyedLock } from "../runtime/base/keyed-lock";
import { messageOf } from "../runtime/base/thrown";
import { configPathOf } from "../runtime/code/config-file";
import { configRequest } from "../runtime/code/config-request";
import { hasCode, TroupeError } from "../runtime/contracts/errors/errors";
import { CONFIG_FILE } from "../runtime/contracts/names";
import type { Status } from "../runtime/contracts/status";
import { targetIfValid } from "../runtime/contracts/target";
import { IF_CONNECTED } from "../runtime/sdk/tools/connection";
import { SourceWatcher } from "../runtime/sdk/tools/source-watcher";
import { rowId } from "../runtime/views/row-ids";
import type { Notifier } from "./notifier";
import { ConfigDocument } from "./problems/config-document";
import type { Problems } from "./problems/problems";
import type { Attempted } from "./problems/refusals";
import type { RuntimeMonitor } from "./runtime-monitor";

/** Stores the modification time that `troupe.json` had when it was last applied, or when Redeploy on Save was turned on. */
export interface AppliedConfigTime {
  get(): number | undefined;
  set(savedMs: number): PromiseLike<void>;
}

/**
 * Redeploys what a save affects, in one folder. A save that it has missed, as while the runtime was down or the window was
 * reloading, is made up for: the status then says that a deployment is outdated, or `troupe.json` is not
 * as it was last applied.
 *
 * It never starts a runtime, since the user may have stopped that on purpose. Likewise, only a save undoes a rollback.
 */
export class FolderRedeployer {
  readonly #sources = new SourceWatcher(
    (saved) => this.#deploy(saved),
    (message) => this.notifier.warn(message),
  );
  readonly #lock = new KeyedLock();
  /**
   * What failed at its last try, with the error's message: deployments by their row's id, and `troupe.json`. Any save tries
   * these again, since the mend may be in a file that they have never been built from.
   */
  readonly #toRetry = new Map<string, string>();
  /** The deployments that the latest status had as outdated. Absent while there is no status. */
  #outdated: Set<string> | undefined;
  /** What was deployed when the source files were last asked for. */
  #deployed: string | undefined;
  #isClosed = false;

  constructor(
    private readonly monitor: RuntimeMonitor,
    private readonly problems: Problems,
    private readonly notifier: Notifier,
    private readonly appliedConfigTime: AppliedConfigTime,
  ) {}

  /** Leaves what is outdated now as it is, until one of its files is saved. */
  overlookEarlierSaves(): void {
    this.#outdated = this.monitor.status && outdatedIn(this.monitor.status);
  }

  followStatus(): void {
    const { status } = this.monitor;
    const before = this.#outdated;
    this.#outdated = status && outdatedIn(status);
    if (!status) {
      this.#toRetry.clear();
      this.#deployed = undefined;
      return;
    }
    this.#followSources(status).catch((error: unknown) => this.#report(error));
    const missed = [...outdatedIn(status)].filter((key) => !before?.has(key));
    if (!before || missed.length > 0) void this.#deploy(new Set(), missed);
  }

  close(): void {
    this.#isClosed = true;
    this.#sources.close();
  }

  /** Keeps up with the files that deployments are made from. */
  async #followSources({ applications }: Status): Promise<void> {
    const deployed = JSON.stringify(applications.map(({ name, deploymentTimestamp }) => [name, deploymentTimestamp]));
    if (deployed === this.#deployed) return;
    this.#deployed = deployed;
    this.#sources.add([configPathOf(this.monitor.root)]);
    const sources = await this.monitor.client.control.request("deployments.sources", {}, IF_CONNECTED);
    this.#sources.add(sources.flatMap(({ files }) => files));
    for (const { globs } of sources) await this.#sources.addGlobs(this.monitor.root, globs);
  }

  async #deploy(saved: ReadonlySet<string>, missed: readonly string[] = []): Promise<void> {
    const deploy = async (): Promise<void> => {
      if (!this.monitor.status || this.#isClosed) return;
      await this.#applyConfig(saved);
      await this.#redeploy(saved, missed);
      this.#sources.isEager = this.#toRetry.size > 0;
    };
    await this.#lock.run("", deploy).catch((error: unknown) => this.#report(error));
  }

  #report(error: unknown): void {
    if (!hasRuntimeGone(error)) this.notifier.failure(error);
  }

  async #applyConfig(saved: ReadonlySet<string>): Promise<void> {
    const { root, client } = this.monitor;
    const savedMs = configSavedMs(root);
    if (savedMs === this.appliedConfigTime.get() || !existsSync(configPathOf(root))) {
      this.#toRetry.delete(CONFIG_FILE);
      return;
    }
    if (this.#toRetry.has(CONFIG_FILE) && saved.size === 0) return;
    await this.#attempt(CONFIG_FILE, { kind: "config" }, async () => {
      const { notes } = await client.control.request(
        "config.apply",
        configRequest(client.workspace.root),
        IF_CONNECTED,
      );
      if (notes.length > 0) this.notifier.info(notes.join(" "));
      if (!this.#isClosed) await this.appliedConfigTime.set(savedMs);
    });
    if (!this.#toRetry.has(CONFIG_FILE)) return;
    // A target that has never been deployed is no deployment's source, and its file may not even exist yet.
    const { targets } = await ConfigDocument.read(configPathOf(root));
    this.#sources.add(targets.flatMap(({ text }) => targetIfValid(text, root)?.file ?? []));
  }

  async #redeploy(saved: ReadonlySet<string>, missed: readonly string[]): Promise<void> {
    const { control } = this.monitor.client;
    const sources = await control.request("deployments.sources", {}, IF_CONNECTED);
    // The deploy of a save may have been under way when the status came that had its deployment as outdated.
    const status = missed.length > 0 ? await control.request("status.get", {}, IF_CONNECTED) : undefined;
    const outdated = outdatedIn({ applications: status?.applications.filter((each) => !each.isRolledBack) ?? [] });
    const keys = new Set([CONFIG_FILE]);
    for (const { application: name, deployment, files, globs } of sources) {
      const key = rowId.deployment(name, deployment);
      keys.add(key);
      const isSaved = [...files, ...this.#sources.matchesOf(globs)].some((file) => saved.has(file));
      const isAffected = isSaved || (missed.includes(key) && outdated.has(key));
      const isDue = this.#toRetry.has(key) ? saved.size > 0 : isAffected;
      if (!isDue) continue;
      await this.#attempt(key, { kind: "application", name, deployment }, () =>
        control.request("deployments.redeploy", { name, deployment }, IF_CONNECTED),
      );
    }
    for (const key of this.#toRetry.keys()) if (!keys.has(key)) this.#toRetry.delete(key);
  }

  async #attempt(key: string, attempted: Attempted, deploy: () => Promise<unknown>): Promise<void> {
    const earlierMessage = this.#toRetry.get(key);
    this.#toRetry.delete(key);
    if (this.#isClosed) return;
    try {
      await this.problems.track(this.monitor, attempted, deploy);
    } catch (error) {
      if (hasRuntimeGone(error) || hasCode(error, "APPLICATION_NOT_FOUND")) return;
      this.#toRetry.set(key, messageOf(error));
      // The stack is no guide here: that of an error made in the extension host leads into the editor's own files.
      const location = error instanceof TroupeError ? error.location : undefined;
      if (location) this.#sources.add([location.file]);
      // The Problems panel may have no place for a refusal that names no line.
      else if (messageOf(error) !== earlierMessage) this.notifier.failure(error);
    }
  }
}

/** 0 if the folder has no `troupe.json`. */
export function configSavedMs(root: string): number {
  return statSync(configPathOf(root), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function outdatedIn({ applications }: Pick<Status, "applications">): Set<string> {
  const keys = applications.flatMap(({ name, deployments }) =>
    deployments.filter(({ isOutdated }) => isOutdated).map((deployment) => rowId.deployment(name, deployment.name)),
  );
  return new Set(keys);
}

/** The next runtime's status will show what is still to be deployed. */
function hasRuntimeGone(error: unknown): boolean {
  return hasCode(error, "RUNTIME_STOPPED", "RUNTIME_UNAVAILABLE", "CLOSED");
}
