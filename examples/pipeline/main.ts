// In this folder: troupe run main.ts
import { connect } from "troupe";
import { type Review, Sentiment, tokenize } from "./score";

await using troupe = await connect();

// The second file has a title, semicolons and decimal commas, and gives the same kind of rows as the first.
const { rows, failedRows } = await troupe.data
  .read<Review>("reviews/*.csv")
  .map(tokenize, { onError: "skip" })
  .mapBatches(Sentiment, { batchSize: 4, concurrency: 2 })
  .write("scored.parquet");
console.log(`Scored ${rows} reviews, and skipped ${failedRows}.`);

const unhappy = troupe.data
  .read<Review & { sentiment: number }>("scored.parquet")
  .filter(({ sentiment }) => sentiment < 0);
console.table(await unhappy.take(5), ["id", "stars", "sentiment", "text"]);
