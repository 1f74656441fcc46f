import { statSync } from "node:fs";
import { join } from "node:path";
import { FrozenSources } from "../storage/frozen-sources";
import { BUNDLE_FILE, type Workspace } from "../storage/workspace";

interface WatchedBundle {
  readonly files: readonly string[];
  /** The sizes and times of the files when they were last compared with the frozen text. */
  readonly stamp: string;
  readonly isOutdated: boolean;
}

/**
 * Knows which bundles have sources that were edited after they were frozen. Reading the sources is slow, so a bundle is
 * compared with them again only when the size or the time of a file has changed.
 */
export class OutdatedCode {
  readonly #watched = new Map<string, WatchedBundle>();

  constructor(private readonly workspace: Workspace) {}

  /** The answer is as of the latest `refresh`, or of the first question about this bundle. */
  isOutdated(bundle: string): boolean {
    return (this.#watched.get(bundle) ?? this.#compare(bundle)).isOutdated;
  }

  /** Looks at the files again, and forgets any bundles that are not `inUse`. Returns whether any answer has changed. */
  refresh(inUse: ReadonlySet<string>): boolean {
    let hasChanged = false;
    for (const bundle of this.#watched.keys()) {
      if (!inUse.has(bundle)) this.#watched.delete(bundle);
      else if (this.refreshOne(bundle)) hasChanged = true;
    }
    return hasChanged;
  }

  /** Like `refresh`, for one bundle. */
  refreshOne(bundle: string): boolean {
    const before = this.#watched.get(bundle);
    if (!before || stampOf(before.files) === before.stamp) return false;
    return this.#compare(bundle).isOutdated !== before.isOutdated;
  }

  /** Stops looking at the bundle's files, until the next question about it. */
  forget(bundle: string): void {
    this.#watched.delete(bundle);
  }

  #compare(bundle: string): WatchedBundle {
    const watched = compareWithSources(join(this.workspace.bundleFolder(bundle), BUNDLE_FILE));
    this.#watched.set(bundle, watched);
    return watched;
  }
}

function compareWithSources(bundleFile: string): WatchedBundle {
  try {
    const sources = new FrozenSources(bundleFile);
    const { files } = sources;
    // The stamp is taken first, so that an edit during the comparison leads to another comparison.
    return { files, stamp: stampOf(files), isOutdated: sources.hasChanged };
  } catch {
    // Whatever runs a bundle that cannot be read reports that. The fault may pass, so each refresh tries again.
    return { files: [], stamp: "unread", isOutdated: false };
  }
}

function stampOf(files: readonly string[]): string {
  const stamps = files.map((file) => {
    try {
      const { size, ctimeMs } = statSync(file);
      return `${size}:${ctimeMs}`;
    } catch {
      return "missing";
    }
  });
  return stamps.join();
}
