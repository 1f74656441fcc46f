import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { REPOSITORY } from "../support/project";
import { OPTION_TYPES, optionTypes } from "./option-types";
import { PAGES, readPage, withFreshTables } from "./tables";

const anchorsOf = (page: string) =>
  [...readPage(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

describe("the docs", () => {
  it('have the tables that the source gives; if not, run "npm run generate"', async () => {
    for (const page of PAGES) assert.equal(readPage(page), await withFreshTables(page), page);
  });

  it('have the option types that the option sets give; if not, run "npm run generate"', async () => {
    assert.equal(readPage(OPTION_TYPES), await optionTypes());
  });

  it("have no broken link", () => {
    const links = PAGES.flatMap((page) =>
      [...readPage(page).matchAll(/\]\(([^):#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
        page,
        target: path ? join(dirname(page), path) : page,
        anchor,
      })),
    );
    assert.ok(links.length > PAGES.length);
    assert.deepEqual(
      links.filter(
        ({ target, anchor }) =>
          !existsSync(join(REPOSITORY, target)) || (anchor && !anchorsOf(target).includes(anchor)),
      ),
      [],
    );
  });
});
