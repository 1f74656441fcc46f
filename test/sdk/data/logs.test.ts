import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { range } from "../../support/rows";
import { until } from "../../support/wait";

const STEPS = `import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
export async function say(word) {
  console.log("out " + word);
  await sleep(2);
  console.error("err " + word);
  return word;
}
export class Sayer {
  onStart() { execFileSync(process.execPath, ["-p", "'child'"], { stdio: "inherit" }); }
  run(word) { console.log("class " + word); return word; }
  onStop() { console.log("stopped"); }
}
export function crash() { console.log("last words"); process.exit(3); }
`;

describe("a pipeline's log", () => {
  it("holds only what its own steps printed, though other work shares the workers", async () => {
    await using project = new Project({ "steps.ts": STEPS });
    const troupe = await project.connect();
    const words = (letter: string) => range(0, 40).map((n) => `${letter}${n}`);
    const remote = troupe.remote("steps.ts:say") as (word: string) => Promise<string>;
    await Promise.all([
      troupe.data.from(words("a")).map("steps.ts:say").write(project.path("a.jsonl")),
      troupe.data
        .from(words("b"))
        .map("steps.ts:say")
        .map("steps.ts:Sayer", { concurrency: 1 })
        .write(project.path("b.jsonl")),
      ...words("c").map((word) => remote(word)),
    ]);

    const { pipelines } = await troupe.status();
    const idOf = (file: string) => pipelines.find(({ output }) => output === project.path(file))!.id;
    const linesOf = async (name: string) => (await project.json("logs", name)).text.trim().split("\n").sort();
    const said = (letter: string, ...kinds: string[]) =>
      kinds.flatMap((kind) => words(letter).map((word) => `${kind} ${word}`));
    const ofA = said("a", "out", "err");
    const ofB = [...said("b", "out", "err", "class"), "child", "stopped"];
    assert.deepEqual(await linesOf(idOf("a.jsonl")), ofA.sort());
    assert.deepEqual(await linesOf(idOf("b.jsonl")), ofB.sort());
    assert.deepEqual(await linesOf("pool"), [...ofA, ...ofB, ...said("c", "out", "err")].sort());
    assert.equal((await project.cli("logs", idOf("a.jsonl"), "--follow")).code, 0);

    // A new write of the file takes the place of the old one, with its log.
    await troupe.data.from([1]).write(project.path("a.jsonl"));
    await until(() => !project.has(`.troupe/logs/pipelines/${idOf("a.jsonl")}.log`));
  });

  it("has the last words of a worker that crashes", async () => {
    await using project = new Project({ "steps.ts": STEPS, "in.jsonl": "1\n" });
    const { message } = await project.error("data", "in.jsonl", "--map=steps.ts:crash", "--out=out.jsonl");
    assert.doesNotMatch(message, /troupe-run/);
    const [{ id }] = (await project.json("status")).pipelines;
    assert.match((await project.json("logs", id)).text, /^(last words\n)+$/);
  });
});
