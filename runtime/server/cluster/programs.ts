import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { programPath } from "../../contracts/programs";
import { writeFileAtomic } from "../../storage/atomic-file";

/** The program that every task on a cluster begins with. */
export const NODE_AGENT = "node-agent.js";
/** What only the runtime and the editor use. */
const STAYS_HOME = /^(esbuild|babel-parser|prom-client|fflate|pidusage)\./;

let cached: { readonly files: Record<string, Uint8Array>; readonly hash: string } | undefined;

/** Troupe's own files that a node needs, by their paths. They do not change while the runtime runs. */
export function programFiles(): Record<string, Uint8Array> {
  return load().files;
}

/** It differs for each build of Troupe, since a job that is queued goes on needing the one that it was submitted with. */
export function programsFolderName(): string {
  return `programs-${load().hash}`;
}

/** Copies them into a folder that the nodes share, unless they are there, and gives the outpost's path. */
export async function installPrograms(shared: string): Promise<string> {
  const files = programFiles();
  const folder = join(shared, programsFolderName());
  if (!existsSync(join(folder, NODE_AGENT))) {
    await mkdir(join(folder, "vendor"), { recursive: true, mode: 0o700 });
    // The outpost is the last of them, so where it is, all are.
    for (const [name, bytes] of Object.entries(files)) {
      await writeFileAtomic(join(folder, name), bytes, { sync: false });
    }
  }
  return join(folder, NODE_AGENT);
}

function load(): NonNullable<typeof cached> {
  if (cached) return cached;
  const home = dirname(programPath("job"));
  const vendored = readdirSync(join(home, "vendor")).filter((name) => !STAYS_HOME.test(name));
  const names = [...vendored.map((name) => `vendor/${name}`), "job.js", "worker.js", NODE_AGENT];
  // The folder may lie in a project whose own files are ES modules.
  const files: Record<string, Uint8Array> = { "package.json": Buffer.from('{"type": "commonjs"}') };
  const hash = createHash("sha256");
  for (const name of names) hash.update((files[name] = readFileSync(join(home, name))));
  return (cached = { files, hash: hash.digest("hex").slice(0, 12) });
}
