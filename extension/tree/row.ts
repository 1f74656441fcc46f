import { firstLine } from "../../runtime/base/words";
import type { ActorInfo, ActorState } from "../../runtime/contracts/actors/status";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { ClusterInfo } from "../../runtime/contracts/cluster/status";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import type {
  ApplicationInfo,
  ApplicationStatus,
  DeploymentStatus,
  DeploymentSummary,
  FailedRequestInfo,
  ReplicaInfo,
  ReplicaState,
} from "../../runtime/contracts/deployments/status";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import type { JobInfo, JobState } from "../../runtime/contracts/jobs/status";

/** What a row stands for. A command that is run from a row gets the row. */
export type Subject =
  | { readonly kind: "section" | "figures" | "export" }
  | { readonly kind: "more"; readonly list: string }
  | { readonly kind: "application"; readonly application: ApplicationInfo }
  | {
      readonly kind: "deployment";
      readonly application: ApplicationInfo;
      readonly deployment: DeploymentSummary;
    }
  | { readonly kind: "replica"; readonly replica: ReplicaInfo }
  | { readonly kind: "actor"; readonly actor: ActorInfo }
  | { readonly kind: "batcher"; readonly batcher: BatcherInfo }
  | { readonly kind: "pipeline"; readonly pipeline: PipelineInfo }
  | { readonly kind: "failedRow"; readonly pipeline: PipelineInfo; readonly index: number }
  | { readonly kind: "failedRequest"; readonly request: FailedRequestInfo }
  | { readonly kind: "cluster"; readonly cluster: ClusterInfo }
  | { readonly kind: "array"; readonly id: string; readonly size: number }
  | { readonly kind: "job"; readonly job: JobInfo };

export type Tone =
  "good" | "busy" | "waiting" | "warning" | "bad" | "off" | "figures" | "group" | "machine" | "note" | "more";

/** One row of the tree, as plain data. */
export interface Row {
  /** The same for as long as the thing exists, which is how the tree keeps its selection and expansion. */
  readonly id: string;
  readonly subject: Subject;
  readonly label: string;
  readonly description: string;
  readonly details: readonly string[];
  readonly tone?: Tone;
  /** What menus go by: the kind, and for some kinds a word on the state. */
  readonly context: string;
  /** What "Show Logs" asks the runtime for. */
  readonly logName?: string;
  readonly target?: string | undefined;
  readonly location?: SourceLocation | undefined;
  /** The folder that it belongs to, for a row that may be used when another is the current one. */
  readonly root?: string;
  /** What a click does. */
  readonly command?: string | undefined;
  /** Whether its children are hidden until the user asks for them. */
  readonly isCollapsed?: boolean;
  readonly children?: readonly Row[];
}

type State = ApplicationStatus | DeploymentStatus | ReplicaState | ActorState | JobState;

const TONES: Record<State, Tone> = {
  RUNNING: "good",
  HEALTHY: "good",
  ALIVE: "good",
  DONE: "good",
  DEPLOYING: "busy",
  DELETING: "busy",
  UPDATING: "busy",
  UPSCALING: "busy",
  DOWNSCALING: "busy",
  STARTING: "busy",
  STOPPING: "busy",
  PENDING: "busy",
  RESTARTING: "busy",
  QUEUED: "waiting",
  UNHEALTHY: "warning",
  DEPLOY_FAILED: "bad",
  DEAD: "bad",
  FAILED: "bad",
  TIMEOUT: "bad",
  NOT_STARTED: "off",
  CANCELLED: "off",
};

/** The state is spelled out as well as coloured, for those who cannot tell the colours apart. */
export function stateParts(
  state: State,
  facts: string[],
  message: string,
  showMessage = true,
): Pick<Row, "description" | "details" | "tone"> {
  const word = state.toLowerCase().replaceAll("_", " ");
  const description = [word, ...facts, showMessage ? firstLine(message) : ""].filter(Boolean).join(" · ");
  return { description, details: [[word, ...facts].join(" · "), message].filter(Boolean), tone: TONES[state] };
}

/** Figures that change all the time have a row of their own, so that the rows with actions hold still. */
export function figuresRow(id: string, label: string, notes: readonly string[]): Row {
  return {
    id,
    subject: { kind: "figures" },
    label,
    description: notes.join(" · "),
    details: notes,
    tone: "figures",
    context: "figures",
  };
}

/** A row that only holds others. There is none if they are none. */
export function groupRow(
  id: string,
  label: string,
  children: readonly Row[],
  isCollapsed: boolean,
  size = children.length,
): Row[] {
  if (children.length === 0) return [];
  const description = size.toLocaleString("en-US");
  return [
    {
      id,
      subject: { kind: "section" },
      label,
      description,
      details: [],
      tone: "group",
      context: "fold",
      isCollapsed,
      children,
    },
  ];
}

/** For a command that needs a row where the tree has none. */
export function bareRow(id: string, kind: "figures" | "export"): Row {
  return { id, subject: { kind }, label: id, description: "", details: [], context: "" };
}

/**
 * The export that a command is about: a CodeLens's, or that of a row of one of these kinds. A view's title buttons are
 * given whichever row has the focus.
 */
export function targetOf(row: Row | undefined, ...kinds: Row["subject"]["kind"][]): string | undefined {
  return row && ["export", ...kinds].includes(row.subject.kind) ? row.target : undefined;
}
