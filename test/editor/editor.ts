import { Project, scratchFolder } from "../support/project";
import { findEditor } from "./find-editor";
import { launch, type Launched } from "./launch";
import { packagedExtension } from "./package";
import { EditorWindow } from "./window";

const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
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
export class Editor {
  static async start({ settings = {}, env = {}, askForTrust = false } = {}) {
    const profile = scratchFolder("troupe-ui-");
    const options = { vsix: await packagedExtension(), profile: profile.path, env, askForTrust };
    return new Editor(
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
    const { page, close } = await this.launched.open(folder);
    page.setDefaultTimeout(45_000);
    const window = new EditorWindow(page, this.profile.path, close);
    await window.statusBar.waitFor();
    return window;
  }

  close() {
    return this.launched.close().finally(this.profile[Symbol.dispose]);
  }
}

type Files = ConstructorParameters<typeof Project>[0];

/**
 * Starts one editor for a suite, and gives the function with which each test opens a window on a project of its own. So any
 * test can run alone. Both are closed after the test, and a failure leaves a screenshot and the extension's log.
 */
export function useEditor(options: Parameters<typeof Editor.start>[0] = {}) {
  let editor: Editor;
  const windows: EditorWindow[] = [];
  const projects = new Set<Project>();
  before(async () => {
    editor = await Editor.start(options);
  });
  afterEach(async function () {
    const { state, title } = this.currentTest!;
    for (const window of windows.splice(0)) {
      if (state === "failed") console.log(`Screenshot: ${await window.screenshot(title)}\n${window.log()}`);
      await window.close();
    }
    for (const project of projects) {
      projects.delete(project);
      await project[Symbol.asyncDispose]();
    }
  });
  after(() => editor?.close());

  return async (content: Project | Files = {}, folderOf = (project: Project) => project.root) => {
    const project = content instanceof Project ? content : new Project(content);
    projects.add(project);
    const window = await editor.open(folderOf(project));
    windows.push(window);
    return { window, project };
  };
}

/** Opens one window for a suite whose steps build on each other. */
export function withWindow(createProject: () => Project, { open = ({ root }): string => root, ...options }: any = {}) {
  const current = {} as { project: Project; window: EditorWindow };
  let editor: Editor;
  before(async function () {
    this.test!.parent!.bail(true);
    current.project = createProject();
    editor = await Editor.start(options);
    current.window = await editor.open(open(current.project));
  });
  after(async () => {
    await editor?.close();
    await current.project[Symbol.asyncDispose]();
  });
  return current;
}
