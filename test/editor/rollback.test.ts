import assert from "node:assert/strict";
import { until } from "../support/wait";
import { useEditor } from "./editor";

const api = (label: string) => `export class Api { fetch() { return "${label}"; } }`;

describe("a rollback in the editor", () => {
  const open = useEditor();

  it("names the versions, and outlasts Redeploy on Save until the next save", async () => {
    const { window, project } = await open({ "api.ts": api("A"), "views/a.html": "", "troupe.json": "{}" });
    const troupe = await project.connect();
    await troupe.deployments.deploy("api.ts:Api", { files: ["views"] });
    const status = () => troupe.deployments.status("Api");
    const version = async () => (await status()).deployments[0]!.version;
    const text = async () => (await fetch(await troupe.deployments.url("Api"))).text();
    const first = await version();
    await window.command("Troupe: Redeploy on Save");
    await window.notification(/A save now redeploys/).waitFor();
    project.write({ "api.ts": api("B") });
    await until(async () => (await version()) !== first && (await status()).status === "RUNNING");
    const second = await version();

    await window.command("Troupe: Roll Back Application");
    await window.pick("Roll Back", "Api");
    await window.page.locator(".monaco-dialog-box", { hasText: `from version ${second} to ${first}` }).waitFor();
    await window.confirm("Roll Back");
    await window.notification(/Rolled "Api" back/).waitFor();
    assert.equal(await text(), "A");

    project.write({ "views/new.html": "" });
    await until(async () => (await text()) === "B");
  });
});
