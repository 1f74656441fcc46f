// Measures the packed product through its public SDK and command, in turns with its peers.
// Usage: npm run bench [-- [--json file] [--alone] row ids]
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { installWorkerd, WORKERD_ROWS } from "./workerd";

const REPOSITORY = join(__dirname, "..", "..");

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { json: { type: "string" }, alone: { type: "boolean" } },
});

/** Unpacks what `npm pack` makes, and measures that in a process of its own: in a network of its own, if Ray can be had. */
function relaunch() {
  // The registry cannot be reached from the network of the measurements.
  const needsWorkerd = positionals.length === 0 || positionals.some((id) => WORKERD_ROWS.includes(id));
  if (needsWorkerd && !values.alone) installWorkerd();
  const folder = join(REPOSITORY, ".vscode-test", "bench");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const env = { ...process.env, TROUPE_KEEP_BUILD: "1", TROUPE_PACKAGE: join(folder, "package") };
  const packed = execFileSync("npm", ["pack", "--silent", "--pack-destination", folder], {
    cwd: REPOSITORY,
    env,
    encoding: "utf8",
  });
  execFileSync("tar", ["-xzf", packed.trim()], { cwd: folder });
  const isolation = process.getuid?.() === 0 ? ["bash", join(REPOSITORY, "test", "support", "isolated.sh")] : [];
  const [command, ...args] = [...isolation, process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exitCode = spawnSync(command!, args, { env, stdio: "inherit" }).status ?? 1;
}

async function main() {
  const { runCases } = await import("./report");
  const results = await runCases(positionals, !values.alone);
  if (values.json) writeFileSync(values.json, `${JSON.stringify(results, undefined, 2)}\n`);
}

if (process.env.TROUPE_PACKAGE) void main();
else relaunch();
