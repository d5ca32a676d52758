# workerd run directly (no miniflare in front), allowed to reach loopback only.
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "worker.mjs", esModule = embed "worker.mjs")],
      compatibilityDate = "2026-12-01",
      durableObjectNamespaces = [(className = "Chat", uniqueKey = "chat", enableSql = true)],
      durableObjectStorage = (localDisk = "disk"),
      bindings = [
        (name = "Chat", durableObjectNamespace = "Chat"),
        (name = "MODEL_URL", fromEnvironment = "MODEL_URL"),
      ],
    )),
    (name = "disk", disk = (writable = true)),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", http = (), service = "main")],
  # The SDK imports the email binding, which bare workerd lacks. The benchmark never uses it.
  extensions = [(modules = [(name = "cloudflare-internal:email", internal = true, esModule = "export default {};")])],
);
