import type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../contracts/deployments/status";
import { FieldReader, FieldWriter } from "./proto-fields";

// The index of a name in its list is its number in Ray Serve's protobuf enum. `undefined` fills a number not used here.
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
  /** @internal What `debugString` shows. */
  protected abstract fields(): object;

  equals(other: this): boolean {
    return other.constructor.name === this.constructor.name && Buffer.compare(this.toProto(), other.toProto()) === 0;
  }

  debugString(): string {
    return JSON.stringify(this.fields(), undefined, 4);
  }
}

/** The status of an application, without its deployments. */
export class ApplicationStatusInfo extends StatusMessage {
  static fromProto(bytes: Uint8Array): ApplicationStatusInfo {
    const fields = new FieldReader(bytes);
    return new ApplicationStatusInfo({
      status: fields.enumValue(1, APPLICATION_STATUSES),
      message: fields.text(2),
      deploymentTimestamp: fields.double(3),
    });
  }

  readonly status: ApplicationStatus;
  readonly message: string;
  /** When the application was last deployed, in seconds since the epoch. */
  readonly deploymentTimestamp: number;

  constructor(given: { status: ApplicationStatus; message?: string; deploymentTimestamp?: number }) {
    super();
    this.status = given.status;
    this.message = given.message ?? "";
    this.deploymentTimestamp = given.deploymentTimestamp ?? 0;
  }

  toProto(): Uint8Array {
    return new FieldWriter()
      .enumValue(1, APPLICATION_STATUSES, this.status)
      .text(2, this.message)
      .double(3, this.deploymentTimestamp)
      .finish();
  }

  /** @internal */
  protected fields(): object {
    return this;
  }
}

/** The status of one deployment, and what brought it about. */
export class DeploymentStatusInfo extends StatusMessage {
  static fromProto(bytes: Uint8Array): DeploymentStatusInfo {
    const fields = new FieldReader(bytes);
    const status = fields.enumValue(2, DEPLOYMENT_STATUSES);
    const statusTrigger = fields.enumValue(4, TRIGGERS);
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
    return new FieldWriter()
      .text(1, this.name)
      .enumValue(2, DEPLOYMENT_STATUSES, this.status)
      .text(3, this.message)
      .enumValue(4, TRIGGERS, this.statusTrigger)
      .finish();
  }

  /** @internal */
  protected fields(): object {
    return this;
  }
}

/** The status of an application together with those of its deployments. */
export class StatusOverview extends StatusMessage {
  static fromProto(bytes: Uint8Array): StatusOverview {
    const fields = new FieldReader(bytes);
    const name = fields.text(3);
    const appStatus = ApplicationStatusInfo.fromProto(fields.message(1));
    // The deployments are wrapped in a message of their own, whose only field is the list.
    const list = new FieldReader(fields.message(2));
    const deploymentStatuses = list.repeated(1).map((item) => DeploymentStatusInfo.fromProto(item));
    return new StatusOverview({ name, appStatus, deploymentStatuses });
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
    const list = new FieldWriter();
    for (const deployment of this.deploymentStatuses) list.message(1, deployment.toProto());
    return new FieldWriter().message(1, this.appStatus.toProto()).message(2, list.finish()).text(3, this.name).finish();
  }

  /** @internal */
  protected fields(): object {
    return { name: this.name, appStatus: this.appStatus, deploymentStatuses: this.deploymentStatuses };
  }
}
