import assert from "node:assert/strict";
import { useEditor } from "./editor";
import type { EditorWindow } from "./window";

describe("prompts and the walkthrough", () => {
  const open = useEditor();
  const message = ({ quickInput }: EditorWindow, text: string | RegExp) =>
    quickInput.locator(".quick-input-message", { hasText: text }).waitFor();
  const highlighted = ({ quickInput }: EditorWindow, text: string) =>
    quickInput.locator(".monaco-list-row.focused", { hasText: text }).waitFor();
  const fill = ({ quickInput }: EditorWindow, text: string) => quickInput.locator("input[type=text]").fill(text);
  // The tooltip of the input, on which the mouse may rest, can cover the buttons.
  const pressButton = ({ quickInput }: EditorWindow, name: string) =>
    quickInput.getByRole("button", { name }).dispatchEvent("click");

  it("keeps the focus in its prompts, and ticks a step only when its thing has happened", async () => {
    const { window, project } = await open();
    const { page } = window;
    const walkthrough = page.locator(".gettingStartedContainer");
    const press = (name: string) => walkthrough.getByRole("button", { name, exact: true }).click();
    const tick = (step: string) => walkthrough.locator(`[data-done-step-id$="#${step}"].complete`);
    await window.command("Troupe: Get Started");
    await press("Create Sample Project");
    await tick("sample").waitFor();
    await page.locator(".tab.active", { hasText: "counter.ts" }).waitFor();

    await walkthrough.getByText("Register an actor").click();
    await press("Register Actor");
    await highlighted(window, "Counter");
    // The walkthrough must not have the focus while Enter may still be down, since it would act on the key's release.
    await page.evaluate(`{
      let pressedMs = -Infinity;
      addEventListener("keydown", () => (pressedMs = performance.now()), true);
      document.querySelector(".gettingStartedContainer").addEventListener("focusin", () => {
        if (performance.now() - pressedMs < 200) window.gotFocusEarly = true;
      });
    }`);
    await page.keyboard.press("Enter");
    await window.answer("The name to call the actor by");
    await highlighted(window, "Durable");
    assert.equal(await page.evaluate("window.gotFocusEarly"), undefined);
    // A click beside the prompt does not end the command either.
    await page.locator(".monaco-editor .view-line", { hasText: "total: 0" }).click();
    assert.equal(await tick("actor").count(), 0);
    await window.pick("Register Actor", "Durable");
    await tick("actor").waitFor();
    assert.equal((await project.json("status")).actors[0].name, "counter");

    await walkthrough.getByText("Stop where a job fails").click();
    await press("Run Job");
    await window.pick("Run Job", "fitSlope");
    await window.answer("fitSlope(rate: number)", "[1]");
    await window.notification("diverged").waitFor();
    assert.equal(await tick("debug").count(), 0);
    await window.notification("diverged").getByRole("button", { name: "Debug" }).click();
    await tick("debug").waitFor({ state: "attached" });
    assert.equal(await tick("deploy").count(), 0);
  });

  it("flags arguments and exports that do not fit, and lets the user go on anyway", async () => {
    const { window } = await open({
      "a.ts": "export class Counter { add(n: number) { return n } }",
      "base.ts": "export abstract class Base { fetch() {} }",
      "jobs.ts": "export const typed = (n: number) => `got ${n}`;\nexport const untyped = (m) => `has ${m}`;",
      "z.ts": 'import { Base } from "./base";\nexport class Service extends Base {}',
    });
    const { keyboard } = window.page;
    await window.openFile("a.ts");
    await window.command("Troupe: Deploy");
    await highlighted(window, "Service");
    await window.quickInput.getByText("It has no fetch method").waitFor();
    await keyboard.press("Escape");

    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "typed");
    await window.answer("typed(n: number)");
    await message(window, "n is missing");
    await keyboard.press("Enter");
    await fill(window, '["5"]');
    await message(window, "n must be a number, not a string");
    await pressButton(window, "Use Anyway");
    await window.notification("got 5").waitFor();

    await window.command("Troupe: Run Job");
    await window.pick("Run Job", "untyped");
    await window.answer("untyped(m)");
    await window.answer("m is missing. Press Enter again");
    await window.notification("has undefined").waitFor();
  });

  it("edits further options from a prompt's gear, and comes back to what was typed", async () => {
    const { window, project } = await open({ "a.ts": "export class Probe { key() { return process.env.API_KEY } }" });
    const { page, quickInput } = window;
    await window.command("Troupe: Register Actor");
    await highlighted(window, "Probe");
    await pressButton(window, "More Options");
    await window.choices("More Options");
    await page.keyboard.press("Escape");
    await highlighted(window, "Probe");
    await page.keyboard.press("Enter");
    await window.type("The name to call the actor by", "typed-before");
    await pressButton(window, "More Options");
    await window.pick("More Options", "env");
    await window.type("Variables added", '{"API_KEY": 1}');
    await message(window, '"env.API_KEY"');
    await fill(window, '{"API_KEY": "hunter2"}');
    await page.keyboard.press("Enter");
    await quickInput.getByText('{"API_KEY":"[masked]"}').waitFor();
    await window.pick("More Options", "Done");
    await window.answer("sets env");
    await window.row(/^typed-before,/).waitFor();
    assert.match((await project.cli("actor", "call", "typed-before", "key")).stdout, /hunter2/);
  });

  it("offers the setting, and none of the editor's own source, for a Node that cannot run", async () => {
    const { window } = await open({ ".vscode/settings.json": '{ "troupe.nodePath": "/no/such/node" }' });
    await window.command("Troupe: Start Runtime");
    const notification = window.notification("could not be run as Node");
    await notification.getByRole("button", { name: "Open Setting" }).waitFor();
    assert.deepEqual(await notification.locator(".monaco-button").allInnerTexts(), ["Open Setting", "Show Log"]);
  });
});
