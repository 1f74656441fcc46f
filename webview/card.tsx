import type { ComponentChildren, JSX } from "preact";
import type { DashboardAction } from "../runtime/contracts/dashboard/messages";
import { isTrouble, type ShownState, type Tone } from "../runtime/views/states";
import { tell } from "./host";
import { Actions, Name, StateWord } from "./parts";

interface CardProps {
  /** The id of the thing's row in the tree. */
  readonly row: string;
  readonly name: string;
  readonly state: ShownState;
  readonly tone: Tone;
  readonly notes: string;
  /** Why the thing is in its state. */
  readonly message: string;
  readonly actions: readonly DashboardAction[];
  readonly children: ComponentChildren;
}

/** A deployment, a batcher or a pipeline. A click on its heading, or anywhere while it is in trouble, is one on its name. */
export function Card({ row, name, state, tone, notes, message, actions, children }: CardProps): JSX.Element {
  const isInTrouble = isTrouble(state);
  const onClick = ({ target }: MouseEvent): void => {
    const element = target as Element;
    const isSelecting = getSelection()?.isCollapsed === false;
    if (isSelecting || element.closest("button")) return;
    if (isInTrouble || element.closest("header")) tell({ kind: "act", action: "open", row });
  };
  return (
    <article aria-label={name} class={isInTrouble ? "card troubled" : "card"} onClick={onClick}>
      <header>
        <h3>
          <Name row={row} name={name} />
        </h3>
        <StateWord state={state} tone={tone} />
        <span class="notes">{notes}</span>
        <Actions row={row} name={name} actions={actions} />
      </header>
      {message && <p class={isInTrouble ? "problem" : "hint"}>{message}</p>}
      {children}
    </article>
  );
}
