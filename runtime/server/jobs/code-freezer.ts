import { join, resolve } from "node:path";
import { type CodeRef, formatTarget, type TargetRef } from "../../contracts/target";
import { BUNDLE_FILE, type Workspace } from "../../storage/workspace";
import type { Services } from "../services";

export interface FrozenCode {
  readonly code: CodeRef;
  /** The path of the bundle's file. */
  readonly bundle: string;
}

/** Freezes each target once, so that all the jobs of one request get one version of the code. */
export class CodeFreezer {
  readonly #known = new Map<string, FrozenCode>();

  constructor(private readonly services: Pick<Services, "bundler" | "workspace">) {}

  async freeze(target: TargetRef): Promise<FrozenCode> {
    const key = formatTarget(target);
    const known = this.#known.get(key);
    if (known) return known;
    const code = await this.services.bundler.freeze(target);
    const frozen = { code, bundle: bundleOf(code, this.services.workspace) };
    this.#known.set(key, frozen);
    return frozen;
  }

  /** The same export, as its source is now. */
  freezeAgain(code: CodeRef): Promise<FrozenCode> {
    return this.freeze(sourceOf(code, this.services.workspace));
  }
}

export function sourceOf({ file, exportName }: CodeRef, workspace: Workspace): TargetRef {
  return { file: resolve(workspace.root, file), exportName };
}

export function bundleOf({ bundle }: CodeRef, workspace: Workspace): string {
  return join(workspace.bundleFolder(bundle), BUNDLE_FILE);
}
