import { troupeError } from "../contracts/errors/errors";
import { FAMILY_ADDRESS } from "../contracts/system-methods";
import type { TargetRef } from "../contracts/target";
import type { CalleeRef, FamilyRef, HandleRef } from "../contracts/values/handle-ref";
import { REQUEST_ARGUMENTS_LIMIT } from "../contracts/values/size-limits";
import { encodeValue, type FindRef } from "../contracts/values/value-writer";
import type { Route } from "../rpc/call";
import { Connections } from "../rpc/connections";
import { createHandle, Referent } from "../rpc/handle";
import { Workspace } from "../storage/workspace";
import { ActorLink } from "./actors/actor-link";
import type { ControlOptions } from "./control/control";
import { deploymentLink } from "./deployments/deployment-link";
import { InstanceControl } from "./instance-control";
import { refuseWhileLoading } from "./loaded-modules";
import { Pool } from "./pool/pool";
import type { PoolSettings } from "./pool/pool-settings";
import { resolveTarget } from "./targets";
import { SharedValues } from "./values/shared-values";

/**
 * Everything that one process holds open towards one runtime and its workers. Control and calls are apart: `control`
 * asks the runtime where an actor is, and the calls then go straight to the worker, so they never wait for the runtime.
 */
export class Client {
  /** The root of the workspace that `folder` belongs to. */
  static rootNear(folder: string): string {
    return Workspace.find(undefined, folder).root;
  }

  static at(root: string, options: ControlOptions): Client {
    return new Client(new Workspace(root), options);
  }

  readonly control: InstanceControl;
  readonly values: SharedValues;
  readonly #connections: Connections;
  /**
   * All handles to one referent share a route, which keeps one caller's calls in order. An unused route is collected.
   */
  readonly #routes = new Map<string, WeakRef<Route>>();
  /** A shortcut into `#routes`, which saves turning a family into JSON for each member that is asked for. */
  readonly #familyLinks = new WeakMap<FamilyRef, Route>();
  readonly #unusedRoutes = new FinalizationRegistry<string>((key) => {
    if (!this.#routes.get(key)?.deref()) this.#routes.delete(key);
  });

  constructor(
    readonly workspace: Workspace,
    options: ControlOptions,
  ) {
    this.control = new InstanceControl(workspace, options);
    this.#connections = new Connections(this.handle);
    this.values = new SharedValues(workspace, this.control, this.handle);
  }

  /** Makes a handle that calls through this client, or a `SharedValue` that reads through it. */
  readonly handle = (ref: HandleRef): object =>
    ref.kind === "value" ? this.values.handle(ref) : createHandle(this.referentOf(ref));

  referentOf(ref: CalleeRef): Referent {
    switch (ref.kind) {
      case "actor": {
        const referent = new Referent(ref, ref.label, this.linkTo(ref.id), "", ref.maxPendingCalls);
        referent.owners = this.control.ownersOf(ref.id);
        return referent;
      }
      case "member": {
        const { name, maxPendingCalls } = ref.family.options;
        return new Referent(ref, `${name}(${ref.key})`, this.linkToFamily(ref.family), ref.key, maxPendingCalls);
      }
      case "deployment": {
        const { application, deployment } = ref;
        const link = (): Route => deploymentLink(application, deployment, this.control.ofProcess, this.#connections);
        return new Referent(ref, application, this.#route(`${application}#${deployment}`, link));
      }
    }
  }

  /** The route to an actor. `address` differs from the id only for a family. */
  linkTo(id: string, address = id): Route {
    return this.#route(id, () => new ActorLink(address, this.control.ofProcess, this.#connections, () => id));
  }

  linkToFamily(family: FamilyRef): Route {
    const identify = async (): Promise<string> => {
      refuseWhileLoading("call a member of a family");
      return (await this.control.ofProcess.request("actors.family", family)).id;
    };
    let link = this.#familyLinks.get(family);
    if (!link) {
      link = this.#route(
        JSON.stringify(family),
        () => new ActorLink(FAMILY_ADDRESS, this.control.ofProcess, this.#connections, identify),
      );
      this.#familyLinks.set(family, link);
    }
    return link;
  }

  /** The pool that is shared by everything with these settings. */
  pool(settings: PoolSettings): Pool {
    return this.#route(JSON.stringify(settings), () => this.ownPool(settings)) as Pool;
  }

  /**
   * A pool that nothing else uses, and that the caller must close. A pipeline's class runs in such a pool and not as
   * registered actors, because a pool already has the caller's environment, grows on demand and ends with its caller.
   */
  ownPool(settings: PoolSettings): Pool {
    return new Pool(settings, this.control.ofProcess, this.#connections);
  }

  /**
   * The target and arguments of an actor, deployment or job, as the runtime takes them. `action` is for an error's
   * message.
   */
  describeWork(
    action: string,
    target: unknown,
    args: unknown = [],
    findRef?: FindRef,
  ): { target: TargetRef; args: string } {
    refuseWhileLoading(action);
    if (!Array.isArray(args)) {
      throw troupeError("INVALID_ARGUMENT", `"args" must be an array of arguments. For a single one, pass [value].`);
    }
    const encoded = Buffer.from(encodeValue(args, "args", REQUEST_ARGUMENTS_LIMIT, findRef)).toString("base64");
    return { target: resolveTarget(target, this.workspace.root), args: encoded };
  }

  close(): void {
    this.values.close();
    this.control.close();
    this.#connections.close();
  }

  #route(key: string, create: () => Route): Route {
    let route = this.#routes.get(key)?.deref();
    if (!route) {
      route = create();
      this.#routes.set(key, new WeakRef(route));
      this.#unusedRoutes.register(route, key);
    }
    return route;
  }
}
