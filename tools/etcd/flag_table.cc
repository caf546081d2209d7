#include "tools/etcd/flag_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace keelson::cli {
namespace {

using enum EtcdFlag::Use;

constexpr auto flag_table = std::to_array<EtcdFlag>({
    {"name", honoured, "default", "The member's name"},
    {"data-dir", honoured, "", "Where the data lives (default NAME.etcd)"},
    {"config-file", honoured, "", "A YAML file to read in place of etcd's other flags"},
    {"listen-client-urls", honoured, "http://localhost:2379", "Where to serve gRPC and HTTP"},
    {"listen-client-http-urls", honoured, "", "Serve HTTP here, and only gRPC on the URLs above"},
    {"listen-metrics-urls", honoured, "", "More places to serve health checks and /metrics"},
    {"advertise-client-urls", honoured, "",
     "What the member list tells clients (default: the above)"},
    {"initial-advertise-peer-urls", honoured, "http://localhost:2380",
     "Shown in the member list; nothing listens there"},
    {"initial-cluster", honoured, "", "May name one member only"},
    {"cert-file", honoured, "", "The certificate for https URLs; read again when renewed"},
    {"key-file", honoured, "", "Its key"},
    {"trusted-ca-file", honoured, "", "Require client certificates from this authority"},
    {"client-cert-auth", honoured, "false", "A client certificate's common name is the user"},
    {"client-crl-file", honoured, "", "Revoked client certificates"},
    {"tls-min-version", honoured, "TLS1.2", "TLS1.2 or TLS1.3"},
    {"tls-max-version", honoured, "TLS1.3", "TLS1.2 or TLS1.3"},
    {"cipher-suites", honoured, "", "The suites allowed with TLS 1.2"},
    {"cors", honoured, "", "The web origins that may call the gateway"},
    {"host-whitelist", honoured, "*", "The names by which the gateway answers without TLS"},
    {"enable-grpc-gateway", honoured, "true", "Serve the JSON gateway"},
    {"auth-token", honoured, "simple", "simple, or jwt with a priv-key; tokens are opaque in both"},
    {"auth-token-ttl", honoured, "300", "Seconds until an unused token lapses"},
    {"bcrypt-cost", honoured, "10", "The cost of hashing a password"},
    {"auto-compaction-mode", honoured, "periodic", "periodic or revision"},
    {"auto-compaction-retention", honoured, "0",
     "History to keep: hours, a duration, or revisions; 0 is all"},
    {"quota-backend-bytes", honoured, "0",
     "The most data to hold; 0 is 2 GiB, negative is no limit"},
    {"max-request-bytes", honoured, "1572864", "The largest write"},
    {"max-txn-ops", honoured, "128", "The most operations in a transaction"},
    {"max-concurrent-streams", honoured, "0", "Open calls on one connection; 0 is 16384"},
    {"watch-progress-notify-interval", honoured, "10m",
     "How often quiet watchers hear of progress"},
    {"metrics", honoured, "basic", "basic, or extensive for latency histograms"},
    {"log-level", honoured, "info", "debug, info, warn, error, panic or fatal"},
    {"log-outputs", honoured, "default", "stderr, stdout or files"},
    {"version", honoured, "false", "Print the version"},
    {"help", honoured, "false", "Print this help"},

    {"revisions", added, "runs", "runs, or dense for etcd's numbering with no gaps"},
    {"archive", added, "", "Back up continuously to this directory"},
    {"archive-retention", added, "168h", "How far back the archive reaches"},
    {"archive-snapshot-interval", added, "6h", "How often the archive gets a snapshot"},
    {"max-connections", added, "16384", "Open connections on one URL"},

    {"wal-dir", refused, "", "the log is kept in the data directory; move that to the faster disk"},
    {"discovery", refused, "", "Keelson is one node"},
    {"discovery-srv", refused, "", "Keelson is one node"},
    {"discovery-token", refused, "", "Keelson is one node"},
    {"discovery-endpoints", refused, "", "Keelson is one node"},
    {"proxy", refused, "off", "Keelson is not a proxy"},
    {"enable-v2", refused, "false", "only the v3 protocol is served"},
    {"enable-v2v3", refused, "", "only the v3 protocol is served"},
    {"auto-tls", refused, "false", "give a certificate with --cert-file and --key-file"},
    {"client-cert-allowed-hostname", refused, "",
     "use an authority that signs only your clients' certificates"},
    {"socket-reuse-port", refused, "false",
     "two stores on one port would split the clients' writes"},
    {"enable-log-rotation", refused, "false",
     "log to stderr, or rotate the file with logrotate's copytruncate"},
    {"enable-distributed-tracing", refused, "false", "there is no tracing"},
    {"memory-mlock", refused, "false", "turn swap off for the service, as with MemorySwapMax=0"},

    {"listen-peer-urls"},
    {"initial-cluster-state"},
    {"initial-cluster-token"},
    {"heartbeat-interval"},
    {"election-timeout"},
    {"snapshot-count"},
    {"snapshot-catchup-entries"},
    {"snapshot-catch-up-entries"},
    {"max-snapshots"},
    {"max-wals"},
    {"max-learners"},
    {"raft-read-timeout"},
    {"raft-write-timeout"},
    {"peer-cert-file"},
    {"peer-key-file"},
    {"peer-client-cert-file"},
    {"peer-client-key-file"},
    {"peer-trusted-ca-file"},
    {"peer-crl-file"},
    {"peer-cert-allowed-cn"},
    {"peer-cert-allowed-hostname"},
    {"client-cert-file"},
    {"client-key-file"},
    {"self-signed-cert-validity"},
    {"discovery-fallback"},
    {"discovery-proxy"},
    {"discovery-srv-name"},
    {"proxy-failure-wait"},
    {"proxy-refresh-interval"},
    {"proxy-dial-timeout"},
    {"proxy-write-timeout"},
    {"proxy-read-timeout"},
    {"v2-deprecation"},
    {"backend-batch-interval"},
    {"backend-batch-limit"},
    {"backend-bbolt-freelist-type"},
    {"bootstrap-defrag-threshold-megabytes"},
    {"compaction-batch-limit"},
    {"compaction-sleep-interval"},
    {"corrupt-check-time"},
    {"compact-hash-check-time"},
    {"downgrade-check-time"},
    {"grpc-keepalive-min-time"},
    {"grpc-keepalive-interval"},
    {"grpc-keepalive-timeout"},
    {"warning-apply-duration"},
    {"warning-unary-request-duration"},
    {"feature-gates"},
    {"logger"},
    {"log-format"},
    {"log-rotation-config-json"},
    {"distributed-tracing-address"},
    {"distributed-tracing-service-name"},
    {"distributed-tracing-instance-id"},
    {"distributed-tracing-sampling-rate"},
    {"initial-election-tick-advance", ignored, "false"},
    {"pre-vote", ignored, "false"},
    {"strict-reconfig-check", ignored, "false"},
    {"force-new-cluster", ignored, "false"},
    {"peer-client-cert-auth", ignored, "false"},
    {"peer-auto-tls", ignored, "false"},
    {"peer-skip-client-san-verification", ignored, "false"},
    {"initial-corrupt-check", ignored, "false"},
    {"compact-hash-check-enabled", ignored, "false"},
    {"enable-lease-checkpoint", ignored, "false"},
    {"enable-lease-checkpoint-persist", ignored, "false"},
    {"txn-mode-write-with-shared-buffer", ignored, "false"},
    {"stop-grpc-service-on-defrag", ignored, "false"},
    {"socket-reuse-address", ignored, "false"},
    {"enable-pprof", ignored, "false"},
    {"unsafe-no-fsync", ignored, "false"},
});

std::string describe(EtcdFlag::Use use) {
  std::string text;
  for (const EtcdFlag& flag : flag_table) {
    if (flag.use != use) continue;
    const bool shows_default = use != refused && !flag.fallback.empty() && flag.fallback != "false";
    text += fmt::format("  --{:<31} {}{}\n", flag.name, flag.help,
                        shows_default ? fmt::format(" [{}]", flag.fallback) : "");
  }
  return text;
}

}  // namespace

std::span<const EtcdFlag> etcd_flags() { return flag_table; }

const EtcdFlag* find_etcd_flag(std::string_view name) {
  constexpr std::string_view old_prefix = "experimental-";
  if (name.starts_with(old_prefix)) name.remove_prefix(old_prefix.size());
  const auto* found = std::ranges::find(flag_table, name, &EtcdFlag::name);
  return found == flag_table.end() ? nullptr : found;
}

std::string etcd_help() {
  return fmt::format(
      "Run the store alone, as a drop-in for one etcd\n"
      "Usage: keelson etcd [FLAGS]\n\n"
      "Each flag is also a variable: --data-dir is ETCD_DATA_DIR.\n\n"
      "etcd's flags:\n{}\nKeelson's flags:\n{}\nRefused:\n{}\n"
      "etcd's other flags tune its peers or its database, and are accepted with no effect.\n\n"
      "Example:\n"
      "  keelson etcd --data-dir ./data --listen-client-urls http://127.0.0.1:2379\n",
      describe(honoured), describe(added), describe(refused));
}

}  // namespace keelson::cli
