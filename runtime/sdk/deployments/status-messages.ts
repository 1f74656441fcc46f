import type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../contracts/deployments/status";
import { Fields, FieldWriter } from "./proto-fields";

// A name's place in its list is its number on the wire, which is Ray Serve's.
const APPLICATION_STATUSES = [
  "DEPLOYING",
  "RUNNING",
  "DEPLOY_FAILED",
  "DELETING",
  undefined,
  "NOT_STARTED",
  "UNHEALTHY",
] as const;
const DEPLOYMENT_STATUSES = ["UPDATING", "HEALTHY", "UNHEALTHY", "DEPLOY_FAILED", "UPSCALING", "DOWNSCALING"] as const;
const TRIGGERS = [
  "UNSPECIFIED",
  "CONFIG_UPDATE_STARTED",
  "CONFIG_UPDATE_COMPLETED",
  "UPSCALE_COMPLETED",
  "DOWNSCALE_COMPLETED",
  "AUTOSCALING",
  "REPLICA_STARTUP_FAILED",
  "HEALTH_CHECK_FAILED",
  "INTERNAL_ERROR",
  "DELETING",
] as const;

/** A status that compares by value, and has the protobuf form that Ray Serve gives it. */
abstract class StatusMessage {
  abstract toProto(): Uint8Array;
  /** @internal */
  protected abstract fields(): object;

  equals(other: this): boolean {
    return other.constructor.name === this.constructor.name && Buffer.compare(this.toProto(), other.toProto()) === 0;
  }

  debugString(): string {
    return JSON.stringify(this.fields(), undefined, 4);
  }
}

export class ApplicationStatusInfo extends StatusMessage {
  static fromProto(bytes: Uint8Array): ApplicationStatusInfo {
    const fields = new Fields(bytes);
    return new ApplicationStatusInfo({
      status: fields.choice(1, APPLICATION_STATUSES),
      message: fields.text(2),
      deploymentTimestamp: fields.double(3),
    });
  }

  readonly status: ApplicationStatus;
  readonly message: string;
  /** When it was last deployed, in seconds since the epoch. */
  readonly deploymentTimestamp: number;

  constructor(given: { status: ApplicationStatus; message?: string; deploymentTimestamp?: number }) {
    super();
    this.status = given.status;
    this.message = given.message ?? "";
    this.deploymentTimestamp = given.deploymentTimestamp ?? 0;
  }

  toProto(): Uint8Array {
    return new FieldWriter()
      .choice(1, APPLICATION_STATUSES, this.status)
      .text(2, this.message)
      .double(3, this.deploymentTimestamp)
      .finish();
  }

  /** @internal */
  protected fields(): object {
    return this;
  }
}

export class DeploymentStatusInfo extends StatusMessage {
  static fromProto(bytes: Uint8Array): DeploymentStatusInfo {
    const fields = new Fields(bytes);
    const status = fields.choice(2, DEPLOYMENT_STATUSES);
    const statusTrigger = fields.choice(4, TRIGGERS);
    return new DeploymentStatusInfo({ name: fields.text(1), status, message: fields.text(3), statusTrigger });
  }

  readonly name: string;
  readonly status: DeploymentStatus;
  readonly message: string;
  readonly statusTrigger: StatusTrigger;

  constructor(given: { name: string; status: DeploymentStatus; message?: string; statusTrigger?: StatusTrigger }) {
    super();
    this.name = given.name;
    this.status = given.status;
    this.message = given.message ?? "";
    this.statusTrigger = given.statusTrigger ?? "UNSPECIFIED";
  }

  /** The status for a reader that knows only three: scaling reads as `UPDATING`, and a failed deploy as `UNHEALTHY`. */
  get coreStatus(): "UPDATING" | "HEALTHY" | "UNHEALTHY" {
    if (this.status === "UPSCALING" || this.status === "DOWNSCALING") return "UPDATING";
    return this.status === "DEPLOY_FAILED" ? "UNHEALTHY" : this.status;
  }

  toProto(): Uint8Array {
    const writer = new FieldWriter().text(1, this.name).choice(2, DEPLOYMENT_STATUSES, this.status);
    return writer.text(3, this.message).choice(4, TRIGGERS, this.statusTrigger).finish();
  }

  /** @internal */
  protected fields(): object {
    return this;
  }
}

/** The status of an application together with those of its deployments. */
export class StatusOverview extends StatusMessage {
  static fromProto(bytes: Uint8Array): StatusOverview {
    const fields = new Fields(bytes);
    return new StatusOverview({
      name: fields.text(3),
      appStatus: ApplicationStatusInfo.fromProto(fields.message(1)),
      deploymentStatuses: new Fields(fields.message(2)).repeated(1).map((item) => DeploymentStatusInfo.fromProto(item)),
    });
  }

  readonly name: string;
  readonly appStatus: ApplicationStatusInfo;
  readonly deploymentStatuses: readonly DeploymentStatusInfo[];

  constructor(given: {
    name?: string;
    appStatus: ApplicationStatusInfo;
    deploymentStatuses?: readonly DeploymentStatusInfo[];
  }) {
    super();
    this.name = given.name ?? "";
    this.appStatus = given.appStatus;
    this.deploymentStatuses = given.deploymentStatuses ?? [];
  }

  getDeploymentStatus(name: string): DeploymentStatusInfo | undefined {
    return this.deploymentStatuses.find((deployment) => deployment.name === name);
  }

  toProto(): Uint8Array {
    const list = this.deploymentStatuses.reduce((writer, item) => writer.message(1, item.toProto()), new FieldWriter());
    return new FieldWriter().message(1, this.appStatus.toProto()).message(2, list.finish()).text(3, this.name).finish();
  }

  /** @internal */
  protected fields(): object {
    return { name: this.name, appStatus: this.appStatus, deploymentStatuses: this.deploymentStatuses };
  }
}
