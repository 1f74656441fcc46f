import type { ActorInfo } from "../../runtime/contracts/actors/status";
import { actorFacts, actorLabel, actorNotes } from "../../runtime/views/actors";
import { conditionNotes, conditionOf } from "../../runtime/views/condition";
import { rowId } from "../../runtime/views/row-ids";
import { contextOf, exportNameOf, type Row, stateParts } from "./row";

export function actorRow(actor: ActorInfo): Row {
  const { id, state, target, location, isOutdated, impairment } = actor;
  const condition = conditionOf(state, actor);
  const deadWord = actor.isAbandoned ? "abandoned" : "dead";
  return {
    ...stateParts(condition.state, [...actorNotes(actor), target], condition, conditionNotes(actor)[0]),
    details: actorFacts(actor, undefined).map((fact) => fact.join(": ")),
    id: rowId.actor(id),
    subject: { kind: "actor", actor },
    label: actorLabel(actor),
    shortLabel: actor.name === null ? `(${exportNameOf(target)})` : undefined,
    context: contextOf(
      "actor",
      state === "DEAD" ? deadWord : "live",
      isOutdated ? "outdated" : impairment && "impaired",
    ),
    logName: id,
    target,
    location,
  };
}
