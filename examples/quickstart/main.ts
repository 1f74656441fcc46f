// Run it with: troupe run main.ts
import { connect } from "troupe";
import { Counter } from "./counter";
import { fitSlope } from "./fit";
import { WordStats } from "./word-stats";

await using troupe = await connect();

const hits = await troupe.actors.spawn(Counter, { name: "hits", durable: true, getIfExists: true });
await hits.add(40);
console.log("actor      hits.add(2) =", await hits.add(2));

const stats = await troupe.deployments.deploy(WordStats, { route: "/stats", numReplicas: 2 });
const url = `${await troupe.deployments.url(stats)}?text=all+the+world+is+a+stage`;
console.log("deployment GET", url, "=", await (await fetch(url)).json());

const clicks = await troupe.batchers.create<string>("clicks", { batchSize: 3 });
await clicks.add(["home", "docs", "pricing", "home", "blog", "docs"]);
console.log("batcher    batches =", await clicks.next(), await clicks.next());

const job = await troupe.executor("local").submit(fitSlope, 0.01);
console.log("job        fitSlope(0.01) =", await job.result());
