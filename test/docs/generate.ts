// Rewrites the tables of the docs, and the listing of the public API, from the source.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LISTING, publicApi } from "../release/public-api";
import { REPOSITORY } from "../support/project";
import { PAGES, withFreshTables } from "./tables";

void (async () => {
  for (const page of PAGES) writeFileSync(join(REPOSITORY, page), await withFreshTables(page));
  writeFileSync(join(REPOSITORY, LISTING), publicApi());
})();
