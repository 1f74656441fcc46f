import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { readConfig } from "../../runtime/code/config-file";
import { CLI, Project, REPOSITORY } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { MANIFEST, PAGES, readPage } from "./tables";

/** What a page's examples take for granted, and what they must have brought about. */
interface Setting {
  files?: Record<string, string>;
  /** Whether the examples import packages, which are then those of this checkout. */
  hasPackages?: boolean;
  /** A module whose exports every example can use, as it can `troupe` and the SDK's exports. */
  given?: string;
  /** Runs like an example, after the last. */
  check?: string;
  /** Matches all that the examples print. */
  output?: RegExp;
}

const TRAIN = {
  "train.ts": `export const train = ({ rate }: any) => rate;
    export const evaluate = (rate: number) => "scored " + rate;
    export const announce = () => {};`,
  "cases.jsonl": '{"rate":0.1}\n{"rate":0.2}\n',
};
const ROOM = "export class Room { state = {}; post(text: string) { return text; } }";
const REVIEWS = "text\ngood\nvery bad\n";

const SETTINGS: Record<string, Setting> = {
  "README.md": { output: /^2\n.*"hello":"you".*0\.25\n.*\n3\n0\.25\n$/ms },
  "docs/actors.md": {
    files: {
      "counter.ts": COUNTER,
      "room.ts": ROOM,
      "others.ts": `export class Chat { state = {}; post(text: string) { return text; } }
        export class Model { embed(text: string) { return [text.length]; } }`,
    },
    given: `export * from "./counter";
      export * from "./others";
      export const { signal } = new AbortController();
      export const model = await troupe.actors.spawn("others.ts:Model", { concurrencyGroups: { io: 1 } });`,
    check: `const session = await troupe.actors.spawn("Session.ts:Session", { name: "session", durable: true });
      await session.touch();
      console.log((await troupe.actors.inspect(session)).alarms);`,
    output: /expire/,
  },
  "docs/batchers.md": {
    given: `export const rows = [1, 2, 3], blocks = [Array(40).fill(0)];
      export const save = console.log, train = (batch: unknown[]) => console.log(batch.length);`,
    output: /^32\n8\n\[ 1, 2, 3 \]\n$/,
  },
  "docs/clusters.md": {
    files: {
      ...TRAIN,
      "app.ts": "export class Embedder { fetch() { return 'hello'; } }",
      "score.ts": "export const score = (rows: unknown[]) => rows;",
      "reviews.csv": REVIEWS,
      "troupe.json": '{ "clusters": { "lab": { "type": "local" } } }',
    },
    output: /0\.1.*0\.2.*Embedder.*scored\.jsonl.*lab/s,
  },
  "docs/code.md": {
    files: { "chat.ts": "export class Chat {}" },
    check: "console.log(typeof troupe.actors);",
    output: /^object\n$/,
  },
  "docs/data.md": {
    files: { "reviews/a.csv": REVIEWS },
    check: 'console.log(await troupe.data.read("scored.jsonl").take(2));',
    output: /text: 'very bad', length: 8/,
  },
  "docs/debugging.md": {},
  "docs/deployments.md": {
    files: {
      "counter.ts": COUNTER,
      "room.ts": ROOM,
      "api.ts": service("api").replace("Service", "Api"),
      "model.ts": service("model").replace("Service", "Model"),
    },
    given: 'export * from "./Embedder";',
    check: `const encoder = await troupe.deployments.deploy("Encoder.ts:Encoder");
      console.log(await Promise.all([encoder.encode("a"), encoder.encode("abc")]));`,
    output: /\[ 1, 3 \]/,
  },
  "docs/health.md": { output: /^HEALTHY \[\]\n$/ },
  "docs/http.md": { output: /You asked for \/world from 127.0.0.1\n$/ },
  "docs/jobs.md": {
    files: TRAIN,
    given: `export * from "./train";
      export const executor = troupe.executor(), settings = [{ rate: 1 }];`,
    check: 'console.log(await (await troupe.executor().submit("Training.ts:Training", 3)).result());',
    output: /job-2_0 DONE.*\nscored 0\.1\n3\n$/s,
  },
  "docs/steps.md": { output: /published 2 shards/ },
  "docs/parallel.md": {
    files: { "resize.ts": "export const resize = (name: string) => `small ${name}`;" },
    given: 'export * from "./resize"; export const files = ["c.png"];',
    output: /c\.png small c\.png/,
  },
  "docs/schedules.md": { output: /nightly +ACTIVE.*for north was sent.*is paused.*runs next on/s },
  "docs/retries.md": {
    files: { "reviews.csv": REVIEWS },
    given: `import { writeFileSync } from "node:fs";
      import { createServer } from "node:http";
      const server = createServer((_, response) => response.end("fine")).on("connection", (socket) => socket.unref());
      await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve).unref());
      writeFileSync(".env", "API_URL=http://127.0.0.1:" + server.address().port);`,
    check: `const labelled = troupe.data.read("labelled.jsonl");
      console.log(await labelled.mapBatches("classify-all.ts:classifyAll", { envFile: ".env" }).take());`,
    output: /^\{ text: 'good', label: 'fine' \}\n.*'very bad', label: 'fine'/s,
  },
  "docs/sockets.md": { hasPackages: true, output: /\nada: hello\n$/ },
  "docs/servers.md": {
    hasPackages: true,
    files: { "views/item.html": "<h1>Item</h1>" },
    output: /\{"hello":"ada"\}\n.*\{"item":"7"\}\n.*<a href="\/admin\/users">Users<\/a>\n.*\nHELLO\n/s,
  },
  "docs/sweeps.md": {
    files: { "cases.csv": "rate,epochs\n0.05,20\n" },
    output: /\nid +state +rate +epochs +weight +step +loss\njob-1_3 +DONE +0\.1 +40 .*Wrote 2 rows.*\n0\.1 40\n$/s,
  },
  "docs/storage.md": {
    given: 'export * from "./Room";',
    output: /\["message", 0\] = \{ user: 'ada', text: 'hello' \}\n$/,
  },
};

/** These set up or check the checkout itself, as CI does. */
const IS_ABOUT_THE_CHECKOUT = /^(npm|micromamba) /;

/** Files for other programs, and the commands for a backup, which the tests of `troupe serve` run. */
const NOT_RUN_HERE = ["text", "ini", "yaml", "dockerfile", "bash"];

describe("the examples", () => {
  // The examples of this page need Vitest, and test/testing/vitest.test.ts runs those of testActor.
  for (const page of PAGES.filter((each) => each !== "docs/testing.md")) {
    const blocks = [...readPage(page).matchAll(/^```(\w+)\n([^]*?)^```/gm)]
      .map(([, language, text]) => ({ language: language!, text: text! }))
      .filter(({ language, text }) => !NOT_RUN_HERE.includes(language) && !IS_ABOUT_THE_CHECKOUT.test(text));
    if (blocks.length === 0) continue;

    it(`of ${page} work`, async () => {
      const { files, hasPackages, given = "", check, output = /^$/ } = SETTINGS[page]!;
      await using project = new Project({
        ...files,
        "sdk.ts": `import * as sdk from "troupe";
          Object.assign(globalThis, sdk, { troupe: await sdk.connect() });`,
        "given.ts": given,
        "globals.ts": 'import "./sdk"; import * as given from "./given"; Object.assign(globalThis, given);',
      });
      if (hasPackages) symlinkSync(join(REPOSITORY, "node_modules"), project.path("node_modules"), "junction");
      let printed = "";
      for (const { language, text } of [...blocks, ...(check ? [{ language: "ts", text: check }] : [])])
        printed += await RUNNERS[language]!(text, project);
      assert.match(printed, output);
    });
  }
});

const RUNNERS: Record<string, (text: string, project: Project) => Promise<string>> = {
  /** An example that names its file, or that exports a class, is saved as it is. Any other is a part of a program. */
  async ts(text, project) {
    const name = /^\/\/ (\S+)\.ts\n/.exec(text)?.[1] ?? /^export class (\w+)/m.exec(text)?.[1];
    project.write({ [`${name ?? "example"}.ts`]: name ? text : `import "./globals";\n${text}` });
    return RUNNERS.sh!(`troupe run ${name ?? "example"}.ts`, project);
  },

  /** A server, which names its file. It is only saved, for a later example to deploy. */
  async js(text, project) {
    project.write({ [/^\/\/ (\S+)\n/.exec(text)![1]!]: text });
    return "";
  },

  async sh(text, project) {
    // Another runtime may have the usual port.
    const script = `set -e
      troupe() { "$NODE" "$CLI" "$@"; }
      curl() { "$NODE" -e 'fetch(process.argv[1]).then((r) => r.text()).then(console.log)' "\${1/:8000/:$(port)}"; }
      port() { troupe status --json | grep -o '127.0.0.1:[0-9]*' | head -1 | cut -d: -f2; }
      ${text}`;
    const env = { ...process.env, NODE: process.execPath, CLI };
    return (await promisify(execFile)("bash", ["-c", script], { cwd: project.root, env })).stdout;
  },

  /** `troupe.json`. One that names real clusters is only checked. */
  async jsonc(text, project) {
    await using other = new Project({ "troupe.json": text });
    if (readConfig(other.root)!.clusters) return "";
    project.write({ "troupe.json": text.replace(/(?<="port": .*)8000/, "0") });
    return RUNNERS.sh!("troupe deploy", project);
  },

  /** A debug configuration. */
  async json(text) {
    const { type, request, ...rest } = JSON.parse(text);
    const { configurationAttributes } = MANIFEST.contributes.debuggers.find((each: any) => each.type === type);
    for (const key of Object.keys(rest))
      assert.ok(key === "name" || key in configurationAttributes[request].properties);
    return "";
  },
};
