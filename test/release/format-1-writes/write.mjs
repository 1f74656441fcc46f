// Two writes that stop at row 9,000 while the file "stop" exists. Their options are in no particular order on purpose.
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "troupe";

const ids = Array.from({ length: 10_000 }, (_, id) => id);
writeFileSync("in.csv", `id;note\n${ids.map((id) => `${id};${"x".repeat(200)}\n`).join("")}`);

const stops = existsSync("stop");
let seen = 0;
function keep({ id }) {
  if (stops && ++seen >= 9000) throw new Error("Stopped.");
  return id % 500 === 0;
}

const troupe = await connect({ temporary: true });
const rows = troupe.data.read("in.csv", { types: { id: "number" }, delimiter: ";", format: "csv" });
const datasets = { plain: rows, shuffled: rows.shuffle({ shuffleSeed: 7, shuffleBufferMinSize: 100 }) };
for (const [name, dataset] of Object.entries(datasets)) {
  seen = 0;
  const summary = await dataset.filter(keep).map(({ id }) => ({ id })).write(`${name}.jsonl`).catch(() => undefined);
  console.log(JSON.stringify(summary ?? null));
}
await troupe.close();
