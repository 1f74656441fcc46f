import type { ActorInfo } from "../../runtime/contracts/actors/status";
import { actorFacts, actorLabel, actorNotes } from "../../runtime/views/actors";
import { conditionNotes, conditionOf } from "../../runtime/views/condition";
import { rowId } from "../../runtime/views/row-ids";
import { contextOf, type Row, stateParts } from "./row";

export function actorRow(actor: ActorInfo): Row {
  const { id, state, target, location, isOutdated, impairment } = actor;
  const condition = conditionOf(state, actor);
  return {
    ...stateParts(condition.state, [...actorNotes(actor), target], condition, conditionNotes(actor)[0]),
    details: actorFacts(actor, undefined).map((fact) => fact.join(": ")),
    id: rowId.actor(id),
    subject: { kind: "actor", actor },
    label: actorLabel(actor),
    context: contextOf("actor", state === "DEAD" ? "dead" : "live", isOutdated ? "outdated" : impairment && "impaired"),
    logName: id,
    target,
    location,
  };
}
