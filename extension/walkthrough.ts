import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { Workspace } from "../runtime/sdk/tools/connection";
import type { Folders } from "./folders";
import type { Notifier } from "./notifier";

const MAX_TRIES = 60;
const RETRY_MS = 100;
const SAMPLE_FILES = ["counter.ts", "word-stats.ts", "fit.ts"];
/** This file in a sample's state folder says that no window has shown the sample yet. */
const NEW_SAMPLE_MARKER = "new-sample";

/** Each step is ticked by the context key `troupe.done.<step>`. */
type Step = "sample" | "actor" | "deploy" | "debug";

/** The tour "Get Started". A step is ticked when its thing has happened, by whatever means, and not when it was tried. */
export class Walkthrough implements vscode.Disposable {
  readonly #id: string;
  readonly #done = new Set<Step>();
  readonly #seenRoots = new Set<string>();
  readonly #subscription: vscode.Disposable;
  #known: Promise<void> | undefined;

  constructor(
    extensionId: string,
    private readonly folders: Folders,
    private readonly notifier: Notifier,
  ) {
    this.#id = `${extensionId}#start`;
    this.#subscription = vscode.Disposable.from(
      folders.onDidChange(() => this.#follow()),
      vscode.debug.registerDebugAdapterTrackerFactory("pwa-node", {
        createDebugAdapterTracker: (session) => this.#track(session),
      }),
    );
    this.#follow();
  }

  async open(step?: Step): Promise<void> {
    await this.#untilKnown();
    const place = step ? { category: this.#id, step } : this.#id;
    await vscode.commands.executeCommand("workbench.action.openWalkthrough", place);
  }

  /** Opens the sample's files beside the active editor, which is most likely the walkthrough. */
  async showSample(folder: string): Promise<void> {
    this.#tick("sample");
    // The first file opens a column beside the active one, and the others join it there.
    let viewColumn = vscode.ViewColumn.Beside;
    for (const name of SAMPLE_FILES.toReversed()) {
      const uri = vscode.Uri.file(join(folder, name));
      const editor: vscode.TextEditor = await vscode.window.showTextDocument(uri, { viewColumn, preview: false });
      viewColumn = editor.viewColumn ?? viewColumn;
    }
  }

  /** Has the window that opens this sample go on with the tour, which this window may not live to do. */
  continueIn(folder: string): void {
    writeFileSync(new Workspace(folder).path(NEW_SAMPLE_MARKER), "");
    this.#tick("sample");
  }

  dispose(): void {
    this.#subscription.dispose();
  }

  #follow(): void {
    for (const { root, status, client } of this.folders.all) {
      if (status?.actors.some(({ name, state }) => name !== null && state === "ALIVE")) this.#tick("actor");
      if (status?.applications.some((application) => application.status === "RUNNING")) this.#tick("deploy");
      if (this.#seenRoots.has(root)) continue;
      this.#seenRoots.add(root);
      this.#greetIfNew(client.workspace).catch((error: unknown) => this.notifier.failure(error));
    }
  }

  async #greetIfNew(workspace: Workspace): Promise<void> {
    const marker = workspace.path(NEW_SAMPLE_MARKER);
    if (!existsSync(marker)) return;
    rmSync(marker, { force: true });
    await this.open("actor");
    await this.showSample(workspace.root);
  }

  /** The debugger makes a child session for each process that Troupe attaches it to. */
  #track({ parentSession }: vscode.DebugSession): vscode.DebugAdapterTracker | undefined {
    if (!parentSession?.configuration.troupeTarget) return undefined;
    return {
      onDidSendMessage: ({ event }: { readonly event?: string }) => {
        if (event === "stopped") this.#tick("debug");
      },
    };
  }

  #tick(step: Step): void {
    if (this.#done.has(step)) return;
    this.#done.add(step);
    // The editor ticks a step when its key changes, and so misses a key that was set before it read the walkthrough.
    void this.#untilKnown().then(() => vscode.commands.executeCommand("setContext", `troupe.done.${step}`, true));
  }

  /**
   * The editor reads extensions' walkthroughs only when it first needs one, and opens its own if asked meanwhile.
   * Unticking a step starts that reading and fails until it is done, so the walkthrough has a hidden step to untick.
   */
  #untilKnown(): Promise<void> {
    const isKnown = (): Thenable<boolean> =>
      vscode.commands.executeCommand("welcome.markStepIncomplete", `${this.#id}#loaded`).then(
        () => true,
        () => false,
      );
    const wait = async (): Promise<void> => {
      for (let tries = 0; tries < MAX_TRIES && !(await isKnown()); tries++) await sleep(RETRY_MS);
    };
    this.#known ??= wait();
    return this.#known;
  }
}
