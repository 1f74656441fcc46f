import { isStopSignal } from "../../contracts/jobs/stop-signals";

// A job's code may add, reorder and remove the listeners of `process` as it likes, and a listener for a signal changes
// what that signal does. So the runner wraps the functions through which Node delivers events, sends signals and ends the process.

interface NodeProcess {
  emit(event: string | symbol, ...args: unknown[]): boolean;
  /** What `process.exit` calls once the `exit` listeners have run, also when one of those calls it again. */
  reallyExit(code: number): never;
  /** What `process.kill` calls, however a library has got hold of that function. */
  _kill(pid: number, signal: number): number;
}

const nodeProcess = process as unknown as NodeProcess;

export interface ExitControl {
  /** Runs before the `exit` listeners, with the code that was asked for. */
  onExit?(code: number): void;
  /** Hears of an `exit` listener that has thrown. */
  onListenerError(error: unknown): void;
  /** Gives the code with which the process ends. `asked` is what the last caller or listener wanted. */
  exitCode(asked: number): number;
}

/** Has the last word on the exit code, whatever the job's listeners do. */
export function controlExit(control: ExitControl): void {
  const reallyExit = nodeProcess.reallyExit.bind(process);
  nodeProcess.reallyExit = (asked) => reallyExit(control.exitCode(asked));
  const emit = nodeProcess.emit.bind(process);
  nodeProcess.emit = (event, ...args) => {
    if (event !== "exit") return emit(event, ...args);
    try {
      control.onExit?.(Number(args[0]));
      emit(event, ...args);
    } catch (error) {
      control.onListenerError(error);
    }
    // A process whose event loop has run dry would otherwise end without that call.
    return nodeProcess.reallyExit(Number(process.exitCode ?? 0));
  };
}

/**
 * Calls `observer` ahead of the listeners of a stop signal. A signal that has no listener still ends the process at once,
 * however busy it is. Node binds `emit` when a signal gets its first listener, so this has to be called before that.
 */
export function observeStopSignals(observer: (signal: NodeJS.Signals) => void): void {
  const emit = nodeProcess.emit.bind(process);
  nodeProcess.emit = (event, ...args) => {
    if (isStopSignal(event)) observer(event);
    return emit(event, ...args);
  };
}

/** Calls `observer` with each process that this one signals. A group of processes is given as its leader. */
export function observeKills(observer: (pid: number) => void): void {
  const kill = nodeProcess._kill.bind(process);
  nodeProcess._kill = (pid, signal) => {
    // The signal 0 only asks whether the process is there.
    if (signal !== 0) observer(Math.abs(pid));
    return kill(pid, signal);
  };
}
