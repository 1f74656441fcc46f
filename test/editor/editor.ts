import { Project } from "../support/project";
import { InstalledEditor } from "./installed-editor";
import type { EditorWindow } from "./window";

type Files = ConstructorParameters<typeof Project>[0];

/** The editor of all the suites that give no options. */
let shared: Promise<InstalledEditor> | undefined;
after(async () => (await shared)?.close());

/**
 * Gives the function with which each test of a suite opens a window on a project of its own. After the test both are closed
 * and the editor is reset, so any test can run alone. A failure leaves a screenshot and the extension's log.
 *
 * A suite that gives options gets an editor of its own, which takes a few seconds to start.
 */
export function useEditor(options?: Parameters<typeof InstalledEditor.start>[0]) {
  let editor: InstalledEditor;
  const windows: EditorWindow[] = [];
  const projects = new Set<Project>();
  before(async () => {
    if (!options) shared ??= InstalledEditor.start();
    editor = await (options ? InstalledEditor.start(options) : shared!);
  });
  afterEach(async function () {
    const { state, title } = this.currentTest!;
    for (const window of windows.splice(0)) {
      if (state === "failed")
        console.log(`Screenshot: ${await window.screenshot(title).catch(String)}\n${window.log()}`);
      await window.close();
    }
    await editor.reset();
    for (const project of projects) {
      projects.delete(project);
      await project[Symbol.asyncDispose]();
    }
  });
  if (options) after(() => editor?.close());

  return async (content: Project | Files = {}, folderOf = (project: Project) => project.root) => {
    const project = content instanceof Project ? content : new Project(content);
    projects.add(project);
    const window = await editor.open(folderOf(project));
    windows.push(window);
    return { window, project };
  };
}
