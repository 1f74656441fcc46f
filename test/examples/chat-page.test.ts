import assert from "node:assert/strict";
import { type Browser, chromium, type Page } from "playwright-core";
import { findChromium } from "../support/chromium";
import type { Project } from "../support/project";
import { until } from "../support/wait";
import { chatProject } from "./chat-project";

/** A page in a browser of its own, and how many WebSockets that has opened. */
interface Visitor {
  readonly page: Page;
  sockets: number;
}

describe("the chat example's page, in two browsers", () => {
  let project: Project;
  let url: string;
  let ada: Visitor;
  let bob: Visitor;
  const browsers: Browser[] = [];
  const pageErrors: Error[] = [];
  /** All that has been posted, in order. */
  const posted: string[] = [];

  before(async () => {
    project = chatProject();
    url = (await project.json("deploy")).applications[0].url;
    [ada, bob] = await Promise.all([visit("ada"), visit("bob")]);
  });
  after(async () => {
    await Promise.all(browsers.map((browser) => browser.close()));
    await project[Symbol.asyncDispose]();
    assert.deepEqual(pageErrors, []);
  });

  async function visit(user: string): Promise<Visitor> {
    const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    const browser = await chromium.launch({ executablePath: findChromium()!, args });
    browsers.push(browser);
    const visitor = { page: await browser.newPage(), sockets: 0 };
    const { page } = visitor;
    page.on("websocket", () => visitor.sockets++);
    page.on("pageerror", (error) => pageErrors.push(error));
    await page.goto(url);
    await page.getByLabel("Your name").fill(user);
    await page.getByRole("button", { name: "Join" }).click();
    await untilStatus(visitor, "Connected");
    return visitor;
  }

  const untilStatus = ({ page }: Visitor, text: string) =>
    page.getByRole("status").getByText(text, { exact: true }).waitFor();
  const textsOn = ({ page }: Visitor) => page.getByRole("log").locator("p").allTextContents();
  const untilShown = async (visitor: Visitor, texts = posted) => {
    await until(async () => (await textsOn(visitor)).length >= texts.length);
    assert.deepEqual(await textsOn(visitor), texts);
  };

  /** Submits the page's form for each of so many messages, and waits for none of them. */
  async function post({ page }: Visitor, count: number) {
    const texts = Array.from({ length: count }, (_, index) => `Message ${posted.length + index + 1}`);
    posted.push(...texts);
    await page.getByRole("textbox", { name: "Message" }).evaluate((input: HTMLInputElement, all) => {
      for (const text of all) {
        input.value = text;
        input.form!.requestSubmit();
      }
    }, texts);
  }

  it("shows who is there, and what they write as text", async () => {
    const present = ada.page.getByRole("list", { name: "Who is here" }).getByRole("listitem");
    await until(async () => (await present.allTextContents()).join() === "ada,bob");
    posted.push("<img src=x> & <b>hello</b>");
    await bob.page.getByRole("textbox", { name: "Message" }).fill(posted[0]!);
    await bob.page.keyboard.press("Enter");
    await Promise.all([untilShown(ada), untilShown(bob)]);
  });

  it("stays connected and misses no message through a reload and a kill -9 of the worker", async () => {
    const troupe = await project.connect();
    let isReloaded = false;
    const reload = troupe.actors.reload("rooms").finally(() => (isReloaded = true));
    const posting = until(async () => {
      await post(ada, 1);
      return isReloaded;
    });
    await Promise.all([reload, posting]);
    await untilShown(bob);

    const { pid } = (await troupe.status()).actors[0]!;
    // The worker is held still, so that it surely dies with messages that it has been given and has not stored.
    process.kill(pid!, "SIGSTOP");
    await post(bob, 5);
    process.kill(pid!, "SIGKILL");
    await post(bob, 5);
    await Promise.all([untilShown(ada), untilShown(bob)]);
    assert.deepEqual([ada.sockets, bob.sockets], [1, 1]);
    await troupe.close();
  });

  it("catches up after a restart of the runtime, also on more than a page", async () => {
    // The pages' timers stand still, so each comes back just when the test lets it, and Bob only after Ada has written.
    for (const { page } of [ada, bob]) {
      await page.clock.install({ time: 0 });
      await page.clock.pauseAt(3_600_000);
    }
    await project.json("stop");
    await untilStatus(ada, "Reconnecting…");
    await post(ada, 55);
    await project.json("deploy");
    await ada.page.clock.resume();
    await untilShown(ada);
    await bob.page.clock.resume();
    await untilShown(bob);
  });

  it("begins with the latest page, and reaches back to the first message", async () => {
    await bob.page.reload();
    await untilShown(bob, posted.slice(-50));
    const older = bob.page.getByRole("button", { name: "Show older messages" });
    for (let shown = 50; shown < posted.length; shown += 50) {
      await older.click();
      await untilShown(bob, posted.slice(-shown - 50));
    }
    assert.equal(await older.isVisible(), false);
  });
});
