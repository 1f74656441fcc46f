import { formatNumber } from "../../runtime/base/words";
import type { ActorInfo } from "../../runtime/contracts/actors/status";
import type { BatcherInfo } from "../../runtime/contracts/batchers/status";
import type { ClusterInfo } from "../../runtime/contracts/cluster/status";
import type { PipelineInfo } from "../../runtime/contracts/data/status";
import type {
  ApplicationInfo,
  DeploymentSummary,
  FailedRequestInfo,
  ReplicaInfo,
} from "../../runtime/contracts/deployments/status";
import type { Explanation, SourceLocation } from "../../runtime/contracts/errors/errors";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import type { ScheduleInfo } from "../../runtime/contracts/schedules/status";
import { quotedCauseOf } from "../../runtime/views/cause";
import { applicable, headlineOf, joinNotes } from "../../runtime/views/notes";
import { isTrouble, type ShownState, stateLabel, type Tone, toneOf } from "../../runtime/views/states";

/** What a row stands for. A command that is run from a row gets the row. */
export type Subject =
  | { readonly kind: "section" | "figures" | "export" | "runtime" | "folder" }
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
  | { readonly kind: "schedule"; readonly schedule: ScheduleInfo }
  | { readonly kind: "array"; readonly id: string; readonly size: number }
  | { readonly kind: "step"; readonly job: JobInfo }
  | { readonly kind: "attempt"; readonly job: JobInfo; readonly attempt: number }
  | { readonly kind: "job"; readonly job: JobInfo };

/** A row's icon shows the tone of its state or, for a row that has no state, what kind of row it is. */
export type RowIcon = Tone | "figures" | "group" | "machine" | "note" | "earlier" | "more" | SectionName;

export type SectionName = "Applications" | "Actors" | "Batchers" | "Pipelines" | "Schedules" | "Jobs";

/** One row of the tree, as plain data. */
export interface Row {
  /** The same for as long as the thing exists, which is how the tree keeps its selection and expansion. */
  readonly id: string;
  /** The ids of the rows that this one stands for too, since each would be an only child. */
  readonly foldedIds?: readonly string[];
  readonly subject: Subject;
  readonly label: string;
  /** What the tree shows in place of a label that would leave no room for the description. */
  readonly shortLabel?: string | undefined;
  readonly description: string;
  /** For a screen reader, which has no icon to go by: the description with the state first. */
  readonly spokenDescription?: string | undefined;
  /** The lines of the tooltip. */
  readonly details: readonly string[];
  readonly icon?: RowIcon;
  /** The item's `contextValue`, which the menus in package.json match: the kind, and for some kinds a word on the state. */
  readonly context: string;
  /** What "Show Logs" asks the runtime for. */
  readonly logName?: string;
  readonly target?: string | undefined;
  readonly location?: SourceLocation | undefined;
  /** The row's folder. It is set on a row that may be used while another folder is the current one. */
  readonly root?: string;
  /** What a click does, in place of `troupe.openRow`. */
  readonly command?: string | undefined;
  /** Whether the children are hidden until the user asks for them. */
  readonly isCollapsed?: boolean;
  /** Set by the tree, once the row has had children that are not hidden. */
  readonly hasBeenUnfolded?: boolean;
  readonly children?: readonly Row[];
}

/**
 * The description, tooltip and icon for a state. The description has the gist of `why`, and the tooltip its whole text.
 *
 * A sidebar shows only the first few words, and the icon tells the state already. So the error behind a failure goes before
 * the state, and in any other state `lead` does.
 */
export function stateParts(
  state: ShownState,
  facts: readonly string[],
  why: Explanation = { message: "" },
  lead?: string,
): Pick<Row, "description" | "spokenDescription" | "details" | "icon"> {
  const label = stateLabel(state);
  const first = isTrouble(state) ? quotedCauseOf(why) : lead;
  const others = facts.filter((fact) => fact !== first);
  const rest = isTrouble(state) ? [!first && headlineOf(why), ...others] : [...others, headlineOf(why)];
  return {
    description: joinNotes([first, label, ...rest]),
    spokenDescription: joinNotes([label, first, ...rest]),
    details: applicable([joinNotes([label, ...facts]), why.message]),
    icon: toneOf(state),
  };
}

/** Joins the words that apply into a row's `context`, such as "array-ended-failures". */
export function contextOf(...words: (string | false | null)[]): string {
  return applicable(words).join("-");
}

/** Figures that change all the time have a row of their own, so that the rows with actions hold still. */
export function figuresRow(id: string, label: string, notes: readonly string[]): Row {
  return {
    id,
    subject: { kind: "figures" },
    label,
    description: joinNotes(notes),
    details: notes,
    icon: "figures",
    context: "figures",
  };
}

/** A row that only holds other rows. It comes in a list, which is empty if there is nothing to hold. */
export function groupRow(
  id: string,
  label: string,
  children: readonly Row[],
  isCollapsed: boolean,
  size = children.length,
): Row[] {
  if (children.length === 0) return [];
  const description = formatNumber(size);
  return [
    {
      id,
      subject: { kind: "section" },
      label,
      description,
      details: [],
      icon: "group",
      context: "fold",
      isCollapsed,
      children,
    },
  ];
}

/** For a command that needs a row where the tree has none. */
export function bareRow(id: string, subject: Subject): Row {
  return { id, subject, label: id, description: "", details: [], context: "" };
}

/** The export that a command is about, if it was run from a CodeLens or from a row of one of these kinds. */
export function targetOf(row: Row | undefined, ...kinds: Row["subject"]["kind"][]): string | undefined {
  return row && ["export", ...kinds].includes(row.subject.kind) ? row.target : undefined;
}

/** "Counter" for `src/counter.ts:Counter`. */
export function exportNameOf(target: string): string {
  return target.slice(target.lastIndexOf(":") + 1);
}
