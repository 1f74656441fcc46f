import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const VERSION = "1.20261211.1";
const FOLDER = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "troupe", `workerd-${VERSION}`);

/** The package of Cloudflare's runtime. It is large and only the benchmark needs it, so it is no dependency of ours. */
export const WORKERD_PACKAGE = join(FOLDER, "node_modules", "workerd");

/** The rows that have `workerd` as a peer. */
export const WORKERD_ROWS = ["append", "room"];

export const hasWorkerd = () => existsSync(WORKERD_PACKAGE);

/** If this fails, npm says why, and the peer is reported as not measured. */
export function installWorkerd() {
  if (hasWorkerd()) return;
  console.error(`Installing workerd in ${FOLDER}.`);
  mkdirSync(FOLDER, { recursive: true });
  const flags = ["--prefix", FOLDER, "--ignore-scripts", "--no-audit", "--no-fund"];
  spawnSync("npm", ["install", ...flags, `workerd@${VERSION}`], { stdio: ["ignore", "ignore", "inherit"] });
}
