import { existsSync, readFileSync } from "node:fs";
import type * as z from "zod/mini";
import englishLocale from "zod/v4/locales/en.js";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { writeFileAtomic } from "./atomic-file";

/** Every version that a JSON file has had. The file names its own in `formatVersion`, which counts from 1. */
export interface VersionedFormat<Content> {
  /** In order: the first step leads from format 1 to format 2, the second from 2 to 3, and so on. */
  readonly steps: readonly MigrationStep[];
  /** The schema of the format that the last step leads to. */
  readonly latest: z.ZodMiniType<Content>;
}

export interface MigrationStep<Old = unknown> {
  /** The frozen schema of the format that the step starts from. */
  readonly from: z.ZodMiniType<Old>;
  /**
   * Gives the same content in the next format; `migrate` sets `formatVersion`. It must pass on the keys that it does not
   * know. It must change nothing on disk, because it runs again if the process is killed before the result is written.
   */
  upgrade(old: Old): object;
}

/** A file that has been found sound in the format that it names. */
export interface VersionedFile {
  readonly bytes: Buffer;
  readonly version: number;
  readonly content: unknown;
}

export function latestVersion(format: VersionedFormat<unknown>): number {
  return format.steps.length + 1;
}

/** Throws `STATE_TOO_NEW` for a format of a later release. Any other error means that the file is missing or damaged. */
export function readVersioned(path: string, format: VersionedFormat<unknown>): VersionedFile {
  const bytes = readFileSync(path);
  // An editor may have added a byte order mark, which `TextDecoder` drops.
  const json: unknown = JSON.parse(new TextDecoder().decode(bytes));
  const named = (json as { formatVersion?: unknown } | null)?.formatVersion;
  const latest = latestVersion(format);
  if (typeof named === "number" && named > latest) {
    throw troupeError(
      "STATE_TOO_NEW",
      `${path} has format ${named}, and this Troupe reads up to ${latest}. It was left as it is; update Troupe.`,
    );
  }
  // A file that names no valid version is left to the latest schema, which refuses it.
  const version = typeof named === "number" ? named : latest;
  return { bytes, version, content: parseAs(version, format, json) };
}

/**
 * Gives the content of `file` in the latest format, for the caller to write to `path` in one atomic step. `file` may have
 * been read from elsewhere, such as a second copy.
 *
 * If the format is an older one, the old bytes are on disk as `<path>.format-<version>` before this resolves. So a kill at
 * any point leaves either the old file, which is migrated again, or the new file together with that copy.
 */
export async function migrate<Content>(
  path: string,
  file: VersionedFile,
  format: VersionedFormat<Content>,
): Promise<Content> {
  if (file.version === latestVersion(format)) return file.content as Content;
  let { version, content } = file;
  try {
    for (const step of format.steps.slice(version - 1)) {
      content = parseAs(version + 1, format, { ...step.upgrade(content), formatVersion: version + 1 });
      version++;
    }
  } catch (cause) {
    const message = `${path} could not be brought from format ${version} to ${version + 1} (${messageOf(cause)}). It was left as it is, so the Troupe that wrote it can still open it.`;
    throw troupeError("STORAGE_FAILED", message, { cause });
  }
  await keepCopy(`${path}.format-${file.version}`, file.bytes);
  return content as Content;
}

function parseAs(version: number, format: VersionedFormat<unknown>, json: unknown): unknown {
  const schema = format.steps[version - 1]?.from ?? format.latest;
  const result = schema.safeParse(json, { error: englishLocale().localeError });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${issue?.path.join(".") ?? ""}: ${issue?.message ?? ""}`);
}

/**
 * Saves the bytes as `path`, or else as `path.2`, `path.3` and so on. A copy with other content is never replaced: it is
 * from an earlier migration, after which the user went back to the old release.
 */
async function keepCopy(path: string, bytes: Buffer): Promise<void> {
  let free = path;
  for (let number = 2; existsSync(free) && !readFileSync(free).equals(bytes); number++) free = `${path}.${number}`;
  // An equal copy is written again, since the run that made it may have been killed before it had synced the folder.
  await writeFileAtomic(free, bytes);
}
