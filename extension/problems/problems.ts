import * as vscode from "vscode";
import { messageOf } from "../../runtime/base/thrown";
import { configPathOf } from "../../runtime/code/config-file";
import type { Status } from "../../runtime/contracts/status";
import { IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import { realPathOf } from "../editor-uri";
import type { ExportIndex } from "../export-index";
import type { Folders } from "../folders";
import type { RuntimeMonitor } from "../runtime-monitor";
import { ConfigDocument, isConfig, openConfigs } from "./config-document";
import { type Fault, mergeFaults, startFaults } from "./faults";
import { isAtSamePlace, type Mark, markFault, markTargets } from "./marks";
import { type Attempted, isRefusal, type Refusal, Refusals } from "./refusals";

const SOURCE = "Troupe";
const REFRESH_MS = 200;
const NOT_SOURCES = /[\\/](\.troupe|\.git|node_modules)[\\/]/;
/** The JSON language server's code for a trailing comma, which `troupe.json` may have. */
const TRAILING_COMMA = 519;

/** What is known of one folder. */
interface FolderFacts {
  readonly refusals: Refusals;
  status: Status | undefined;
  startFaults: Fault[];
}

/**
 * Troupe's entries in the Problems panel, for all folders of the window: what cannot start, what was refused, and the
 * wrong targets of `troupe.json`. No event adds or removes an entry. Each only has the whole list worked out again.
 */
export class Problems implements vscode.Disposable {
  readonly #diagnostics = vscode.languages.createDiagnosticCollection(SOURCE);
  readonly #facts = new WeakMap<RuntimeMonitor, FolderFacts>();
  readonly #subscriptions: vscode.Disposable[];
  /** The marks that each file has now, as JSON, by the file's URI. */
  #shown = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;
  #refreshing = Promise.resolve();
  #isDisposed = false;

  constructor(
    private readonly folders: Folders,
    private readonly exports: ExportIndex,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const files = vscode.workspace.createFileSystemWatcher("**/*");
    const onFile = ({ scheme, fsPath }: vscode.Uri): void => {
      if (scheme === "file" && !NOT_SOURCES.test(fsPath)) this.#refreshSoon();
    };
    this.#subscriptions = [
      this.#diagnostics,
      files,
      files.onDidCreate(onFile),
      files.onDidChange(onFile),
      files.onDidDelete(onFile),
      folders.onDidChange(() => this.#followStatus()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.#refreshSoon()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.#refreshSoon()),
      vscode.workspace.onDidOpenTextDocument(({ uri }) => onFile(uri)),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => onFile(uri)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => onFile(document.uri)),
      vscode.languages.onDidChangeDiagnostics(({ uris }) => {
        if (uris.some(isConfig)) this.#refreshSoon();
      }),
    ];
    this.#followStatus();
    this.#refreshSoon();
  }

  /** Runs `attempt` and passes its outcome on. A refusal is shown in the panel, and a success clears the last one. */
  async track<T>(monitor: RuntimeMonitor, attempted: Attempted, attempt: () => Promise<T>): Promise<T> {
    const facts = this.#factsOf(monitor);
    try {
      const result = await attempt();
      facts.refusals.forgetAttempt(attempted);
      return result;
    } catch (error) {
      // The status that the window has may be from before the previous deploy, which would then seem to be a later one.
      const status = isRefusal(error) ? await freshStatus(monitor) : undefined;
      facts.refusals.noteFailure(attempted, error, status);
      throw error;
    } finally {
      this.#refreshSoon();
    }
  }

  dispose(): void {
    this.#isDisposed = true;
    clearTimeout(this.#timer);
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  #factsOf(monitor: RuntimeMonitor): FolderFacts {
    const facts = this.#facts.get(monitor) ?? {
      refusals: new Refusals(monitor.root),
      status: undefined,
      startFaults: [],
    };
    this.#facts.set(monitor, facts);
    return facts;
  }

  /** A status comes several times a second under load, so it leads to a refresh only if it changes a fault. */
  #followStatus(): void {
    for (const monitor of this.folders.all) {
      const facts = this.#factsOf(monitor);
      const { status } = monitor;
      if (status === facts.status) continue;
      const summary = (): string => JSON.stringify([facts.startFaults, facts.refusals.all]);
      const before = summary();
      facts.status = status;
      facts.startFaults = status ? startFaults(status) : [];
      if (status) facts.refusals.follow(status);
      else if (monitor.state.kind === "stopped") facts.refusals.clear();
      if (summary() !== before) this.#refreshSoon();
    }
  }

  #refreshSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#refreshing = this.#refreshing
        .then(async () => this.#show(await this.#allMarks()))
        .catch((error: unknown) => this.log.error(`Could not update the Problems panel: ${messageOf(error)}`));
    }, REFRESH_MS);
  }

  async #allMarks(): Promise<Mark[]> {
    const monitors = new Map(this.folders.all.map((monitor) => [configPathOf(monitor.root), monitor]));
    const files = new Set([...monitors.keys(), ...openConfigs().map(({ uri }) => realPathOf(uri.fsPath))]);
    const marks: Mark[] = [];
    for (const file of files) {
      const config = await ConfigDocument.read(file);
      const targetMarks = await markTargets(config, this.exports);
      const monitor = monitors.get(file);
      marks.push(...targetMarks, ...(monitor ? await this.#markFaults(monitor, config, targetMarks) : []));
    }
    return marks;
  }

  async #markFaults(monitor: RuntimeMonitor, config: ConfigDocument, targetMarks: Mark[]): Promise<Mark[]> {
    const { refusals, startFaults } = this.#factsOf(monitor);
    refusals.forgetEdited();
    for (const refusal of refusals.all) {
      // The mark on a wrong target says the same, and knows when the target has been mended.
      const mark = await markFault(refusal, config, this.exports);
      if (mark && targetMarks.some((other) => isAtSamePlace(mark, other))) refusals.forget(refusal);
    }
    const faults = mergeFaults([...startFaults, ...refusals.all.filter((refusal) => !isWithheld(refusal, config))]);
    const marks = await Promise.all(faults.map((fault) => markFault(fault, config, this.exports)));
    return marks.filter((mark) => mark !== undefined);
  }

  /** The editor moves a mark along with the edits above it, so a file whose marks are the same is left alone. */
  #show(marks: readonly Mark[]): void {
    if (this.#isDisposed) return;
    const byFile = new Map<string, vscode.Diagnostic[]>();
    for (const { uri, range, message } of marks) {
      const diagnostic = new vscode.Diagnostic(range, message);
      diagnostic.source = SOURCE;
      byFile.set(uri.toString(), [...(byFile.get(uri.toString()) ?? []), diagnostic]);
    }
    const shown = new Map([...byFile].map(([uri, diagnostics]) => [uri, JSON.stringify(diagnostics)]));
    for (const uri of new Set([...this.#shown.keys(), ...shown.keys()])) {
      if (shown.get(uri) !== this.#shown.get(uri)) this.#diagnostics.set(vscode.Uri.parse(uri), byFile.get(uri));
    }
    this.#shown = shown;
  }
}

function freshStatus({ client: { control } }: RuntimeMonitor): Promise<Status | undefined> {
  return control.unlessFrozen(control.request("status.get", {}, IF_CONNECTED)).catch(() => undefined);
}

/** A refusal's line in `troupe.json` means nothing while there are unsaved edits, and the JSON schema may mark it too. */
function isWithheld({ code, location }: Refusal, config: ConfigDocument): boolean {
  if (location?.file !== config.file) return false;
  if (config.isDirty) return true;
  const line = location.line - 1;
  const marksLine = ({ source, code, severity, range }: vscode.Diagnostic): boolean =>
    source !== SOURCE &&
    code !== TRAILING_COMMA &&
    severity <= vscode.DiagnosticSeverity.Warning &&
    range.start.line <= line &&
    line <= range.end.line;
  return code === "INVALID_CONFIG" && vscode.languages.getDiagnostics(config.uri).some(marksLine);
}
