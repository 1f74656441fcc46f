// Usage: npm run soak [-- --seed N --faults N]
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { soak } from "./soak";

const { values } = parseArgs({ options: { seed: { type: "string" }, faults: { type: "string", default: "1000" } } });
const seed = Number(values.seed ?? randomInt(2 ** 31));
const count = Number(values.faults);
if (!Number.isInteger(seed) || !(count >= 1)) throw new Error("--seed and --faults take whole numbers.");

console.log(`Seed ${seed}`);
soak(seed, count, (faults) => console.log(`${faults} of ${count} faults`)).then(
  ({ faults, steps }) => {
    console.table(faults);
    console.table(steps);
    process.exit(0);
  },
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
