import assert from "node:assert/strict";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isAlive } from "../support/processes";
import { Project, REPOSITORY } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { until, untilTolerant } from "../support/wait";
import { useEditor } from "./editor";

const ALL_RUNNING = /: healthy · 1 app, 1 actor, 1 batcher/;

async function runningProject() {
  const config = {
    applications: { api: { deployments: { Service: { target: "service.ts:Service" } } } },
    actors: { hits: { target: "counter.ts:Counter", durable: true } },
    batchers: { clicks: { batchSize: 2 } },
  };
  const files = { "counter.ts": COUNTER, "service.ts": service("v1"), "troupe.json": JSON.stringify(config) };
  const project = new Project(files);
  await project.json("deploy");
  return project;
}

/** Copies the build, makes its runtime claim another version, and gives the path of its command line. */
function copyOfTroupe(folder: string, version: string, claimedVersion: string) {
  cpSync(join(REPOSITORY, "dist"), join(folder, "dist"), { recursive: true });
  symlinkSync(join(REPOSITORY, "node_modules"), join(folder, "node_modules"));
  const server = join(folder, "dist", "server.js");
  writeFileSync(server, readFileSync(server, "utf8").replaceAll(`"${version}"`, `"${claimedVersion}"`));
  return join(folder, "dist", "cli.js");
}

describe("the runtime in the editor", () => {
  const open = useEditor();

  it("shows as disconnected while it is frozen or killed, and comes back with everything", async () => {
    const { window, project } = await open(await runningProject());
    await window.openSidebar();
    await window.waitForStatus(ALL_RUNNING);
    const { pid } = project.runtime;
    process.kill(pid, "SIGSTOP");
    try {
      await window.waitForStatus(/disconnected/);
    } finally {
      process.kill(pid, "SIGCONT");
    }
    await window.waitForStatus(ALL_RUNNING);

    // The state lasts only a moment, so the page itself watches for it.
    const seen = window.page.waitForFunction(
      "document.querySelector('.part.statusbar').textContent.includes('Troupe: disconnected')",
    );
    await project.killRuntime();
    await seen;
    await window.waitForStatus(/: healthy · 1 app, 1 actor, 1 batcher · 1 new failure/);
    await window.row(/^hits, alive/).waitFor();
    await window.command("Troupe: Show Status");
    await window.editorWith(new RegExp(`process.${pid}`)).waitFor();
  });

  it("is stopped and started from the palette or a terminal, and restarted if it is of another version", async () => {
    const { window, project } = await open(await runningProject());
    await window.waitForStatus(ALL_RUNNING);
    await window.command("Troupe: Stop Runtime");
    await window.waitForStatus(/stopped/);
    await until(() => project.processes().every(({ command }) => !command.includes("dist/")));
    await window.command("Troupe: Start Runtime");
    await window.waitForStatus(ALL_RUNNING);

    const { pid, version } = project.runtime;
    await window.command("Troupe: Restart Runtime");
    await untilTolerant(() => project.runtime.pid !== pid && !isAlive(pid));
    await window.waitForStatus(ALL_RUNNING);

    const olderCli = copyOfTroupe(project.path("..", "older"), version, "0.0.1");
    await project.json("stop");
    await window.waitForStatus(/stopped/);
    await project.startNode([olderCli, "start"]).ended;
    await window.waitForStatus(ALL_RUNNING);
    const { stdout, stderr } = await project.cli("--json", "actor", "list");
    assert.equal(JSON.parse(stdout).length, 1);
    assert.match(stderr, /the running runtime is 0\.0\.1/);
    await window.notification("the running runtime is 0.0.1").getByRole("button", { name: "Restart Runtime" }).click();
    await untilTolerant(() => project.runtime.version === version);
    await window.waitForStatus(ALL_RUNNING);
  });
});
