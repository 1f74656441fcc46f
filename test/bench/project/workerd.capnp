using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "main", worker = .rooms),
    (name = "disk", disk = (path = "workerd-data", writable = true)),
    # This takes the place of the built-in service through which a worker reaches other hosts.
    (name = "internet", network = (allow = [])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);

const rooms :Workerd.Worker = (
  modules = [(name = "rooms.mjs", esModule = embed "workerd-rooms.mjs")],
  compatibilityDate = "2026-01-01",
  durableObjectNamespaces = [(className = "Room", uniqueKey = "rooms", enableSql = true)],
  durableObjectStorage = (localDisk = "disk"),
  bindings = [(name = "rooms", durableObjectNamespace = "Room")],
);
