import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../support/project";
import { findEditor } from "./find-editor";
import { launch, type Launched } from "./launch";
import { packagedExtension } from "./package";
import { EditorWindow } from "./window";

const SETTINGS = {
  "workbench.startupEditor": "none",
  // Under an outdated name, each window would rewrite the settings, and start the JSON language server to do so.
  "workbench.colorTheme": "Dark Modern",
  "workbench.tips.enabled": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "workbench.reduceMotion": "on",
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "git.enabled": false,
  "window.dialogStyle": "custom",
  "window.menuStyle": "custom",
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "typescript.disableAutomaticTypeAcquisition": true,
  "typescript.validate.enable": false,
  "typescript.tsserver.useSyntaxServer": "always",
  "security.workspace.trust.startupPrompt": "never",
  "remote.autoForwardPorts": false,
  "terminal.integrated.gpuAcceleration": "off",
};

/** A real VS Code, with the packaged extension installed in a fresh profile. */
export class InstalledEditor {
  static async start({ settings = {}, env = {}, askForTrust = false } = {}) {
    const profile = scratchFolder("troupe-ui-");
    const options = { vsix: await packagedExtension(), profile: profile.path, env, askForTrust };
    return new InstalledEditor(
      await launch(await findEditor(), { ...options, settings: { ...SETTINGS, ...settings } }),
      profile,
    );
  }

  constructor(
    private readonly launched: Launched,
    private readonly profile: ReturnType<typeof scratchFolder>,
  ) {}

  /** Opens a window on a folder or a `.code-workspace` file, and waits for the extension. */
  async open(folder: string) {
    const earlierLogs = new Set(this.#logFiles());
    // Each reload of the window begins another file.
    const readLog = () =>
      this.#logFiles()
        .filter((file) => !earlierLogs.has(file))
        .map((file) => readFileSync(file, "utf8"))
        .join("");
    const { page, close } = await this.launched.open(folder);
    page.setDefaultTimeout(45_000);
    const window = new EditorWindow(page, readLog, close);
    try {
      await window.statusBar.waitFor().catch(async (error) => {
        // The extension's first step is to open its log. Without one, it is the editor that has not come up.
        if (this.#logFiles().some((file) => !earlierLogs.has(file))) throw error;
        console.log(`The editor did not start the extension, and is reloaded: ${await window.screenshot("no-start")}`);
        await page.reload();
        await window.statusBar.waitFor();
      });
    } catch (error) {
      console.log(`Screenshot: ${await window.screenshot("no-status-bar")}\n${readLog()}`);
      await window.close();
      throw error;
    }
    return window;
  }

  /** Makes the editor forget all that its windows, which must be closed, have done to it. */
  reset() {
    return this.launched.reset();
  }

  close() {
    return this.launched.close().finally(this.profile[Symbol.dispose]);
  }

  #logFiles() {
    return readdirSync(this.profile.path, { recursive: true, encoding: "utf8" })
      .filter((file) => file.endsWith("Troupe.log"))
      .map((file) => join(this.profile.path, file));
  }
}
