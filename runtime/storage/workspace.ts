import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import type { KeptBy } from "../contracts/values/shared-ref";
import { type HostIdentity, isSameHost, thisHost } from "./lock/host-identity";

/** The content of `runtime.json`: how to reach the live runtime. */
export interface RuntimeAddress {
  readonly pid: number;
  readonly url: string;
  readonly token: string;
  readonly version: string;
  /** True while only editors have used the runtime, which then stops soon after the last of them has gone. */
  readonly editorOnly: boolean;
  /** The host on which `pid` and `url` hold. The first release leaves it out, and so does a cluster's node. */
  readonly machine?: HostIdentity;
  /** On a node of a cluster, where `url` is that of a relay: the `Host` that the runtime expects. */
  readonly host?: string;
}

export const ADDRESS_FILE = "runtime.json";

/** How the name of a temporary runtime's state folder begins. */
export const TEMPORARY_PREFIX = "troupe-temporary-";

/** A project's folder, and the layout of the folder in which Troupe keeps its state. */
export class Workspace {
  /** The folder `given`, or else the nearest folder upward from `from` that uses Troupe, or else `from` itself. */
  static find(given: string | undefined, from = process.cwd()): Workspace {
    if (given !== undefined) return Workspace.at(resolve(from, given));
    for (let folder = from; ; folder = dirname(folder)) {
      if (usesTroupe(folder)) return Workspace.at(folder);
      if (dirname(folder) === folder) return Workspace.at(from);
    }
  }

  static at(folder: string): Workspace {
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      throw troupeError("INVALID_ARGUMENT", `The workspace ${folder} is not a folder. Create it, or name another.`);
    }
    return new Workspace(realpathSync.native(folder));
  }

  constructor(
    readonly root: string,
    readonly stateFolder = join(root, ".troupe"),
  ) {}

  /** Whether Troupe has been used or configured here. */
  get isInUse(): boolean {
    return usesTroupe(this.root);
  }

  /** Whether the state folder was made for one program, outside the project, and is removed when that program ends. */
  get isTemporary(): boolean {
    return this.stateFolder !== join(this.root, ".troupe") && basename(this.stateFolder).startsWith(TEMPORARY_PREFIX);
  }

  path(...parts: string[]): string {
    return join(this.stateFolder, ...parts);
  }

  get runtimeFile(): string {
    return this.path(ADDRESS_FILE);
  }

  get runtimeLog(): string {
    return this.path("logs", "runtime.log");
  }

  /** Bundles and jobs lie at the same depth, so the relative paths in a bundle hold in both places. */
  bundleFolder(hash: string): string {
    return this.path("bundles", hash);
  }

  jobFolder(id: string): string {
    return this.path("jobs", id);
  }

  pipelineFolder(id: string): string {
    return this.path("pipelines", id);
  }

  /** The files of the shared values that their owners keep, or that the runtime keeps. */
  valuesFolder(keptBy: KeptBy = "owner"): string {
    return keptBy === "owner" ? this.path("values") : this.path("values", "kept");
  }

  /** Makes the state folder, private to the user and hidden from git. */
  prepare(): void {
    mkdirSync(this.path("logs"), { recursive: true, mode: 0o700 });
    if (!existsSync(this.path(".gitignore"))) writeFileSync(this.path(".gitignore"), "*\n");
  }

  /** The address for a client to use. The port and the process id of another host's runtime would be a stranger's here. */
  readLocalAddress(): RuntimeAddress | undefined {
    const address = this.readRuntimeAddress();
    return address?.machine && !isSameHost(address.machine, thisHost()) ? undefined : address;
  }

  /**
   * Reads `runtime.json`. The file may be that of another host, or left over from a crash: only a connection proves that
   * the runtime lives.
   */
  readRuntimeAddress(): RuntimeAddress | undefined {
    try {
      const address = JSON.parse(readFileSync(this.runtimeFile, "utf8")) as Partial<RuntimeAddress>;
      // The file could have come with a cloned project, so it must not be able to send a client to another machine.
      const isLocal = /^ws:\/\/127\.0\.0\.1:\d+\/?$/.test(address.url ?? "");
      const hasPlainToken = /^\w+$/.test(address.token ?? "");
      return isLocal && hasPlainToken ? (address as RuntimeAddress) : undefined;
    } catch {
      return undefined;
    }
  }
}

function usesTroupe(folder: string): boolean {
  return existsSync(join(folder, ".troupe")) || existsSync(join(folder, CONFIG_FILE));
}

/**
 * A file name for names that a user chose, which may hold any text. It is never a path: it has the plain characters of
 * the last name, and a hash of all the names. Journals are found by this name, so it must never change.
 */
export function fileNameFor(...names: string[]): string {
  const readable = (names.at(-1) ?? "").replace(/[^\w-]+/g, "_").slice(0, 40);
  return `${readable}-${createHash("sha256").update(JSON.stringify(names)).digest("hex").slice(0, 16)}`;
}

/** The name of a bundle's code within its folder; the source map adds `.map`. */
export const BUNDLE_FILE = "bundle.mjs";
/** The name of a bundle that also holds its packages, for a cluster. */
export const PORTABLE_FILE = "portable.mjs";
