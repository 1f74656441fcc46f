// The editor gives a button in the view's title whichever row has the focus, just as if it were that row's own button. So
// the title has its own commands wherever a row would change what a command does.
import { registerActor } from "./actors";
import type { CommandHandler } from "./command-context";
import { debugRunJob, runJob } from "./jobs";
import { showLogs } from "./runtime";

export const registerActorFromTitle: CommandHandler = (context) => registerActor(context, undefined);

export const runJobFromTitle: CommandHandler = (context) => runJob(context, undefined);

export const debugRunJobFromTitle: CommandHandler = (context) => debugRunJob(context, undefined);

export const showLogsFromTitle: CommandHandler = (context) => showLogs(context, undefined);
