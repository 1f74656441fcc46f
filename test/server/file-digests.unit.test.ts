import assert from "node:assert/strict";
import { cpSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemClock } from "../../runtime/base/clock";
import { SourceWatcher } from "../../runtime/sdk/tools/source-watcher";
import { FileDigests } from "../../runtime/server/file-digests";
import { matchFiles } from "../../runtime/storage/file-globs";
import { scratchFolder } from "../support/scratch-folder";
import { until } from "../support/wait";

describe("what the option files names", () => {
  let scratch: ReturnType<typeof scratchFolder>;
  let root: string;
  const { signal } = new AbortController();
  const at = (name: string) => join(root, name);
  function write(name: string, text = "") {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text);
  }

  beforeEach(() => {
    scratch = scratchFolder();
    root = join(scratch.path, "my (project)");
    const names = "top.txt views/a.html views/.hidden views/.a.html.swp views/mail/b.txt pages/[id].html pages/i.html";
    for (const name of names.split(" ")) write(name);
    for (const name of [".troupe/c.txt", ".git/d.txt", "node_modules/e/f.txt", "../common/g.txt"]) write(name);
  });
  afterEach(() => scratch[Symbol.dispose]());

  function check(globs: string[], paths: string[], unmatched: string[] = []) {
    it(`is ${paths.join(", ") || "nothing"} for ${globs.join(" ")}`, async () => {
      const found = await matchFiles(root, globs);
      assert.deepEqual([found.paths, found.unmatched], [paths, unmatched]);
    });
  }

  check(["views"], ["views/.hidden", "views/a.html", "views/mail/b.txt"]);
  check(["./views/", "!views/mail", "!**/.*"], ["views/a.html"]);
  check(["!**/*.txt", "views/**"], ["views/.hidden", "views/a.html"]);
  check(["**/*.txt", "top.txt"], ["top.txt", "views/mail/b.txt"]);
  check(["views/*.{html,ejs}"], ["views/a.html"]);
  check([".", "!views", "!pages"], ["top.txt"]);
  check(["pages/[id].html"], ["pages/[id].html"]);
  check(["node_modules/e"], ["node_modules/e/f.txt"]);
  check(["../common"], ["../common/g.txt"]);
  check(["top.txt", "veiws", ".troupe"], ["top.txt"], ["veiws", ".troupe"]);
  check(["!views"], [], ["!views"]);

  it("follows links, and gets past a loop and a broken link", async () => {
    symlinkSync(at("../common"), at("pages/common"), "junction");
    symlinkSync(at("pages"), at("pages/loop"), "junction");
    symlinkSync(at("gone"), at("pages/broken"), "junction");
    const { paths } = await matchFiles(root, ["pages"]);
    assert.ok(paths.includes("pages/common/g.txt") && !paths.includes("pages/broken"), String(paths));
  });

  it("has a hash of paths and contents, and not of times or the workspace's place", async () => {
    const digests = new FileDigests(root, systemClock);
    const digest = () => digests.digestNow(["views"], signal);
    const seen = [await digest()];
    utimesSync(at("views/a.html"), 1, 1);
    assert.equal(await digest(), seen[0]);
    cpSync(root, at("../moved"), { recursive: true });
    assert.equal(await new FileDigests(at("../moved"), systemClock).digestNow(["views"], signal), seen[0]);
    for (const change of [
      () => write("views/a.html", "1"),
      () => write("views/a.html", "2"),
      () => write("views/new.html"),
      () => renameSync(at("views/new.html"), at("views/newer.html")),
      () => rmSync(at("views/mail"), { recursive: true }),
    ]) {
      change();
      seen.push(await digest());
    }
    assert.equal(new Set(seen).size, seen.length);
  });

  it("is watched, also where it does not exist yet", async () => {
    const saved = new Set<string>();
    const watcher = new SourceWatcher(async (files) => files.forEach((each) => saved.add(each)), assert.fail);
    try {
      await watcher.addGlobs(root, ["views/**/*.html", "later/on/*.html"]);
      write("views/other.txt");
      for (const name of ["views/a.html", "views/mail/c.html", "views/x/y/d.html", "later/on/e.html"]) {
        write(name, "edited");
        await until(() => saved.delete(at(name)));
      }
      rmSync(at("views/x"), { recursive: true });
      await until(() => saved.has(at("views/x/y/d.html")));
      assert.ok(!saved.has(at("views/other.txt")));
    } finally {
      watcher.close();
    }
  });
});
