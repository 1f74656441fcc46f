import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { suggestServerName } from "../../extension/commands/deployments/suggest-name";
import { parseTarget } from "../../runtime/contracts/target";
import { scratchFolder } from "../support/scratch-folder";

describe("the name that Deploy suggests for a server", () => {
  function check(target: string, files: Record<string, string>, expected: string) {
    it(`is ${expected} for ${target}`, () => {
      using folder = scratchFolder();
      const root = join(folder.path, "project");
      for (const [path, text] of Object.entries(files)) {
        mkdirSync(dirname(join(root, path)), { recursive: true });
        writeFileSync(join(root, path), text);
      }
      assert.equal(suggestServerName(parseTarget(target, root), root), expected);
    });
  }

  const shop = { "package.json": '{ "name": "@acme/shop" }' };
  check("src/main.ts", shop, "shop");
  check("bin/www", shop, "shop");
  check("server.js:app", shop, "shop");
  check("server.js:admin", shop, "admin");
  check("chat.ts:io", shop, "chat");
  check("apps/billing/src/index.ts", shop, "billing");
  check("apps/b/index.ts", { ...shop, "apps/b/package.json": '{ "name": "orders" }' }, "orders");
  check("index.js", { "package.json": "{ broken" }, "project");
});
