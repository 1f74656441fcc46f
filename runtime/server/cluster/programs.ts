import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { programPath } from "../../contracts/programs";
import { writeFileAtomic } from "../../storage/atomic-file";

/** The program that every task on a cluster begins with. */
export const NODE_AGENT = "node-agent.js";
/** The libraries in dist/vendor/ that only the runtime and the editor use. */
const NOT_FOR_NODES = /^(esbuild|typescript|babel-parser|prom-client|fflate|pidusage)\./;

interface NodePrograms {
  readonly files: Record<string, Uint8Array>;
  readonly hash: string;
}

/** The files are read once, since they do not change while the runtime runs. */
let cached: NodePrograms | undefined;

/** Troupe's own files that a node needs, by their paths relative to dist/. */
export function programFiles(): Record<string, Uint8Array> {
  return load().files;
}

/** Each build of Troupe gets a folder of its own, since a queued job goes on needing the build that submitted it. */
export function programsFolderName(): string {
  return `programs-${load().hash}`;
}

/** Copies the programs into a folder that the nodes share, unless they are there, and gives the node agent's path. */
export async function installPrograms(shared: string): Promise<string> {
  const files = programFiles();
  const folder = join(shared, programsFolderName());
  if (!existsSync(join(folder, NODE_AGENT))) {
    await mkdir(join(folder, "vendor"), { recursive: true, mode: 0o700 });
    // The node agent is written last, so a folder that has the agent is complete.
    for (const [name, bytes] of Object.entries(files)) {
      await writeFileAtomic(join(folder, name), bytes, { sync: false });
    }
  }
  return join(folder, NODE_AGENT);
}

function load(): NodePrograms {
  if (cached) return cached;
  const dist = dirname(programPath("job"));
  const vendored = readdirSync(join(dist, "vendor")).filter((name) => !NOT_FOR_NODES.test(name));
  const names = [...vendored.map((name) => `vendor/${name}`), "pipeline-engine.js", "job.js", "worker.js", NODE_AGENT];
  // The folder may lie in a project whose own files are ES modules.
  const files: Record<string, Uint8Array> = { "package.json": Buffer.from('{"type": "commonjs"}') };
  const hash = createHash("sha256");
  for (const name of names) {
    const bytes = readFileSync(join(dist, name));
    files[name] = bytes;
    hash.update(bytes);
  }
  cached = { files, hash: hash.digest("hex").slice(0, 12) };
  return cached;
}
