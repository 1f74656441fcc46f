import { troupeError } from "../errors/errors";

const PREFIX = "SERVE_REPLICA::";

/** The namespace in which replicas can be looked up as actors, by `actorName`. */
export const REPLICA_NAMESPACE = "serve";

/** A replica's name, in the form that Ray Serve uses. Its string form is its tag. */
export class ReplicaName {
  /** Whether an actor's name is that of a replica. */
  static isReplicaName(actorName: string): boolean {
    return actorName.startsWith(PREFIX);
  }

  /**
   * @example
   * ReplicaName.parse("SERVE_REPLICA::shop#Cart#a1b2c3d4").deployment; // "Cart"
   */
  static parse(actorName: string): ReplicaName {
    const parts = ReplicaName.isReplicaName(actorName) ? actorName.slice(PREFIX.length).split("#") : [];
    if (parts.length !== 2 && parts.length !== 3) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `"${actorName}" is not a replica's name, which reads ${PREFIX}app#deployment#suffix.`,
      );
    }
    const [suffix = "", deployment = "", app = ""] = parts.reverse();
    return new ReplicaName(app, deployment, suffix);
  }

  /** `app` may be empty. */
  constructor(
    readonly app: string,
    readonly deployment: string,
    readonly suffix: string,
  ) {}

  get replicaTag(): string {
    return `${this.app && `${this.app}#`}${this.deployment}#${this.suffix}`;
  }

  get actorName(): string {
    return PREFIX + this.replicaTag;
  }

  toString(): string {
    return this.replicaTag;
  }
}
