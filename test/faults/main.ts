// Usage: npm run soak [-- --seed N --faults N]
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { OWN_MOUNTS } from "../support/processes";
import { soak } from "./soak";

const { values } = parseArgs({
  options: {
    seed: { type: "string" },
    faults: { type: "string", default: "1000" },
    "own-mounts": { type: "boolean" },
  },
});
const seed = Number(values.seed ?? randomInt(2 ** 31));
const count = Number(values.faults);
if (!Number.isInteger(seed) || !(count >= 1)) throw new Error("--seed and --faults take whole numbers.");

// The soak mounts a disk that it can fill, so it starts itself again with mounts of its own.
if (!values["own-mounts"]) {
  const program = [process.execPath, ...process.execArgv, ...process.argv.slice(1), "--own-mounts"];
  const { status, error } = spawnSync("unshare", [...OWN_MOUNTS, ...program], { stdio: "inherit" });
  if (error) throw new Error("The soak needs Linux and `unshare`.", { cause: error });
  process.exit(status ?? 1);
}

console.log(`Seed ${seed}`);
soak(seed, count, (faults) => console.log(`${faults} of ${count} faults`)).then(
  ({ faults, steps }) => {
    console.table(faults);
    console.table(steps);
    if (Object.values(faults).every(Boolean)) console.log("Every kind of fault has struck.");
    process.exit(0);
  },
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
