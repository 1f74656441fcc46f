import assert from "node:assert/strict";
import { Project } from "../support/project";
import { useEditor } from "./editor";

const api = (version: string) => `export class Api {
  constructor(private size?: string, private limits?: Map<string, number>) {}
  fetch(request: Request) {
    const text = new URL(request.url).searchParams.get("text");
    return ["${version}", this.size, this.limits?.get("rows"), process.env.COLOUR, text].join("|");
  }
}`;

const declaring = (name: string) =>
  JSON.stringify({ applications: { [name]: { deployments: { Api: { target: "api.ts:Api" } } } } });

describe("deploys in the editor", () => {
  const open = useEditor();

  it("keep what the user does not change, and take answers as people type them", async () => {
    const { window, project } = await open({ "api.ts": api("v1"), "troupe.json": "{}" });
    const troupe = await project.connect();
    const args = ["small", new Map([["rows", 7]])];
    const options = { name: "shop", route: "/buy", env: { COLOUR: "red" }, autoscaling: { maxReplicas: 3 }, args };
    await troupe.deployments.deploy("api.ts:Api", options);
    project.write({ "api.ts": api("v2") });

    await window.command("Troupe: Deploy");
    await window.pick("Deploy", "Api");
    await window.answer("The application's name");
    await window.answer("The path to serve it at");
    await window.answer(/How many replicas to run. It scales from 1 to 3.*keeps .*env/);
    await window.answer("Arguments of new Api", '["large", "[kept Map]"]');
    await window.notification(/shop is running at .*\/buy/).waitFor();
    assert.equal((await project.json("status")).applications[0].deployments[0].isAutoscaled, true);

    await window.command("Troupe: Send Request");
    await window.pick("Send Request", "shop");
    await window.answer("A method, a path", "GET /?text=hello world");
    await window.page
      .locator(".editor-instance .view-line", { hasText: /^v2\|large\|7\|red\|hello\sworld$/ })
      .waitFor();

    await window.command("Troupe: Send Request");
    await window.pick("Send Request", "shop");
    await window.answer("A method, a path", "POST /?text=hello world");
    await window.answer("The body is taken to begin after /?text=hello");
    await window.editorWith(/text.body:.world/).waitFor();

    await window.command("Troupe: Scale Deployment");
    await window.pick("Scale Deployment", "shop");
    await window.answer("How many replicas of Api");
    await window.answer("Give a whole number from 1 to", " ");
    await window.answer("Give a whole number from 1 to", "2");
    await window.notification("Api is scaled to 2 replicas. Its autoscaling has ended.").waitFor();
  });

  it("act on the troupe.json whose button was pressed, and say what it declares", async () => {
    const project = new Project({
      "api.ts": api("root"),
      "troupe.json": declaring("outer"),
      "other/api.ts": api("other"),
      "other/troupe.json": declaring("inner"),
    });
    const { window } = await open(project);
    const deployed = async (folder: string) => {
      const { applications } = await project.json("--workspace", folder, "status");
      return applications.map(({ name }: { name: string }) => name);
    };
    await window.page.getByRole("treeitem", { name: "other", exact: true }).click();
    await window.page.getByRole("treeitem", { name: "troupe.json", level: 2 }).click();
    await window.page.locator(".editor-actions").getByRole("button", { name: "Deploy troupe.json" }).click();
    await window.notification('Everything in other/troupe.json is running: application "inner".').waitFor();
    await window.row(/^inner,/).waitFor();
    assert.deepEqual(await deployed("other"), ["inner"]);
    assert.deepEqual(await deployed("."), []);

    project.write({ "other/troupe.json": "{}" });
    await window.command("Troupe: Deploy troupe.json");
    await window.notification(/other.troupe.json declares nothing to run.*Deleted application "inner"/).waitFor();
  });
});
