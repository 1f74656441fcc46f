import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The conda environment with Ray and pyarrow. */
export const RAY_PREFIX =
  process.env.TROUPE_RAY ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "troupe", "ray");
export const PYTHON = join(RAY_PREFIX, "bin", "python");

export const hasPython = () => existsSync(PYTHON);
