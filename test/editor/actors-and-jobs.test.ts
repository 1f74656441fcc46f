import assert from "node:assert/strict";
import { basename } from "node:path";
import { until } from "../support/wait";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

const tally = (version: string) => `export class Tally {
  constructor(readonly seen: Map<string, number>, readonly apiKey: string, readonly step: number) {}
  about() { return ["${version}", this.seen, this.apiKey, this.step, process.env.FLAVOUR]; }
  crash() { process.exit(3); }
}`;

const ROOM = `export class Room {
  state = { posts: 0 };
  constructor(readonly key: string) {}
  post() { return ++this.state.posts; }
  crash() { process.exit(3); }
}`;

const work = (version: string) => `export function scale(since: Date, n: number) {
  if (n === 13) throw new Error("unlucky");
  return "${version} " + new Date(since).getTime() + " " + n;
}`;

async function setOption(window: EditorWindow, name: string, text: string) {
  await window.quickInput.getByRole("button", { name: "More Options" }).click();
  await window.quickInput.getByPlaceholder("Pick an option to change").fill(name);
  await window.pick("More Options", name);
  await window.answer("An empty answer clears it", text);
  await window.pick("More Options", "Done");
}

/** What the input box with this prompt offers. */
async function offered(window: EditorWindow, prompt: string) {
  await window.quickInput.locator(".quick-input-message", { hasText: prompt }).waitFor();
  return window.quickInput.locator("input[type=text]").inputValue();
}

describe("actors and jobs in the editor", () => {
  const open = useEditor();

  it("registers a dead actor or family again with all that the user leaves as it is", async () => {
    const { window, project } = await open({ "tally.ts": tally("v1"), "room.ts": ROOM, "troupe.json": "{}" });
    const troupe = await project.connect();
    const args = [new Map([["a", 1]]), "hunter2", 1];
    const options = { name: "tally", args, env: { FLAVOUR: "mint" }, shared: true };
    await assert.rejects((await troupe.actors.spawn("tally.ts:Tally", options)).crash());
    const rooms = troupe.actors.family("room.ts:Room", { name: "rooms", namespace: "chat", maxRestarts: 0 });
    await assert.rejects(rooms.get("a").crash());

    await window.command("Troupe: Register Actor");
    await window.pick("Register Actor", "Tally");
    await window.answer("The name to call the actor by", " ");
    await window.type("The name must not be empty", "tally");
    // The dead actor's own variables have not been shown yet, so they stay.
    await setOption(window, "env", '{"DEBUG": "1"}');
    await window.answer("sets env");
    const text = await offered(window, "Arguments of new Tally");
    assert.equal(text, `["[kept Map]", "[masked]", 1]`);
    await setOption(window, "maxConcurrency", "4");
    await setOption(window, "gpus", "999");
    await window.screenshot("register again");
    await window.answer("keeps", text.replace("1]", "2]"));
    await window.notification("999").getByRole("button", { name: "Try Again…" }).click();
    await setOption(window, "gpus", "");
    await window.pick("Register Actor", "Try again");
    await window.notification("tally is registered again").waitFor();
    assert.deepEqual(await (await troupe.actors.get("tally")).about(), ["v1", args[0], "hunter2", 2, "mint"]);
    const stored = JSON.parse(project.read(".troupe/state.json")).actors.find(({ name }: any) => name === "tally");
    assert.deepEqual([stored.given.shared, stored.given.maxConcurrency], [true, 4]);
    assert.doesNotMatch(window.log(), /hunter2|mint/);

    await window.rowMenu(/^chat\/rooms,/, "Register Actor");
    await window.answer("The name to call the actor by");
    await window.pick("Register Actor", "In memory");
    await window.notification("chat/rooms is registered again as a family").waitFor();
    await window.command("Troupe: Reset Actor State");
    await window.pick("Reset Actor State", "chat/rooms");
    await window.pick("Reset Actor State", "Another member…");
    await window.answer("The key of the member", "new");
    await window.confirm("Discard");
    await window.notification('There is no member "new" of "chat/rooms"').waitFor();
  });

  it("restarts a dead actor on the code and the declaration that the user means", async () => {
    const config = (step: number) =>
      JSON.stringify({ actors: { tally: { target: "tally.ts:Tally", args: [null, "", step] } } });
    const { window, project } = await open({
      "tally.ts": tally("v1"),
      "troupe.json": config(1),
      "other/troupe.json": "{}",
    });
    await project.json("deploy");
    const troupe = await project.connect();
    const about = async () => (await (await troupe.actors.get("tally")).about()).slice(0, 4).join();
    const crash = async () => assert.rejects((await troupe.actors.get("tally")).crash());
    const restart = async () => {
      await window.command("Troupe: Restart Actor");
      await window.pick("Restart Actor", "tally");
    };

    await crash();
    project.write({ "tally.ts": tally("v2").replace("{}", `{ throw new Error("not yet"); }`) });
    await restart();
    await window.pick("Restart Actor", "The current code");
    await window.notification("not yet").getByRole("button", { name: "Register Again" }).waitFor();
    await window.screenshot("restart failed");
    project.write({ "tally.ts": tally("v3") });
    await window.command("Troupe: Reload Actor");
    await window.pick("Reload Actor", "tally");
    await window.notification("tally is running again, on the current code").waitFor();
    assert.equal(await about(), "v3,,,1");

    await troupe.actors.kill("tally");
    project.write({ "troupe.json": config(2) });
    await window.page.getByRole("treeitem", { name: "other", exact: true }).click();
    await window.page.getByRole("treeitem", { name: "troupe.json", level: 2 }).click();
    await window.waitForStatus(/stopped/);
    await window.command("Troupe: Select Folder");
    await window.pick("Select Folder", basename(project.root));
    await restart();
    await window.pick("Restart Actor", "As troupe.json declares it");
    await until(async () => (await about().catch(String)) === "v3,,,2");
  });

  it("runs, reruns, shows, cancels and deletes jobs, with their options", async () => {
    const files = { "work.ts": work("v1"), "cases.json": "[1, 13]", "troupe.json": "{}" };
    const { window, project } = await open({
      ...files,
      "slow.ts": "export default () => new Promise(() => setInterval(() => {}, 99));",
    });
    const troupe = await project.connect();
    const submitted = (id: string) => JSON.parse(project.read(`.troupe/jobs/${id}/submission.json`));
    await (await troupe.executor("local", { timeoutMin: 7 }).submit("work.ts:scale", new Date(5), 1)).result();
    await window.command("Troupe: Cancel Job");
    await window.notification("No job is queued or running").waitFor();

    await window.openSidebar();
    await window.rowMenu(/^job-1 scale,/, /^Run Job/);
    assert.equal(await offered(window, "Arguments of scale"), `["[kept Date]", 1]`);
    await setOption(window, "after", "job-1");
    await setOption(window, "backoff", '{"maxS": 5}');
    await window.answer("keeps timeoutMin", `["[kept Date]", 2]`);
    await window.notification("v1 5 2").waitFor();
    assert.deepEqual([submitted("job-2").timeoutMin, submitted("job-2").backoff], [7, { maxS: 5 }]);

    await window.command("Troupe: Run Sweep");
    await window.pick("Run Sweep", "scale");
    await window.quickInput.getByPlaceholder("Pick the cases").waitFor();
    await setOption(window, "args", "[9]");
    await setOption(window, "maxParallel", "1");
    await window.pick("Run Sweep", "cases.json");
    await window.notification("job-3 has ended").getByRole("button", { name: "Show Results" }).click();
    await window.editorWith(/v1.9.1.*unlucky|unlucky.*v1.9.1/).waitFor();
    await window.screenshot("results of an array");
    assert.equal(submitted("job-3_0").maxParallel, 1);

    project.write({ "work.ts": work("v2").replace("13", "-1") });
    await window.command("Troupe: Retry Failed Jobs");
    await window.pick("Retry Failed Jobs", "job-3_1");
    await window.notification("job-3_1 returned 'v2 9 13'").waitFor();
    await window.command("Troupe: Rerun Job");
    await window.pick("Rerun Job", "job-1");
    await window.pick("Rerun Job", "The code that was submitted");
    await window.notification("job-4 returned 'v1 5 1'").waitFor();

    const slow = await troupe.executor("local").submit("slow.ts");
    await window.command("Troupe: Cancel Job");
    await window.pick("Cancel Job", slow.jobId);
    await slow.wait();
    await window.command("Troupe: Delete Job");
    await window.pick("Delete Job", slow.jobId);
    await window.confirm("Delete");
    await until(async () => (await troupe.jobs.list()).length === 5);

    project.write({ "troupe.json": JSON.stringify({ clusters: { rehearsal: { type: "local" } } }) });
    await window.command("Troupe: Stop Runtime");
    await window.waitForStatus(/stopped/);
    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "default");
    await window.pick("Run Job", "rehearsal");
  });
});
