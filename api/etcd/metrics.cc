// /metrics, under the names that dashboards and alerts for etcd use.
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "api/etcd/probes.h"
#include "api/metrics/page.h"

namespace keelson::etcd {
namespace {

using metrics::Page;

double in_seconds(std::chrono::microseconds time) {
  return std::chrono::duration<double>(time).count();
}

void add_member_metrics(Page& page, const Core& core, const StoreStatus& store) {
  page.gauge("etcd_server_version", "The version of etcd whose protocol is served.", 1,
             metrics::label("server_version", protocol_version));
  page.gauge("etcd_server_id", "The member's id.", 1,
             fmt::format(R"(server_id="{:x}")", core.member_id));
  page.gauge("etcd_server_has_leader", "One node is always its own leader.", 1);
  page.gauge("etcd_server_is_leader", "One node is always its own leader.", 1);
  page.counter("etcd_server_leader_changes_seen_total", "Elections since the start.", 1);
  page.gauge("etcd_server_proposals_committed_total", "Commits since the start.", store.commits);
  page.gauge("etcd_server_proposals_applied_total", "Commits since the start.", store.commits);
  page.gauge("etcd_server_proposals_pending", "Writes waiting for a sync.", store.queued_writes);
  page.counter("etcd_server_proposals_failed_total",
               "Writes that the disk or a full queue refused.", core.failed_writes());
  page.gauge("etcd_server_quota_backend_bytes", "The quota; zero is none.",
             core.store.options().quota_bytes);
}

void add_store_metrics(Page& page, const StoreStatus& store) {
  page.gauge("etcd_mvcc_db_total_size_in_bytes", "What counts against the quota.",
             store.used_bytes);
  page.gauge("etcd_mvcc_db_total_size_in_use_in_bytes", "What counts against the quota.",
             store.used_bytes);
  page.gauge("keelson_disk_bytes", "The size of the store's files.", store.disk_bytes);
  page.gauge("keelson_history_bytes", "What history compaction could free.", store.history_bytes);
  page.gauge("keelson_writes_failing", "1 while the disk refuses writes.", store.failure ? 1 : 0);
  page.gauge("etcd_debugging_mvcc_keys_total", "Live keys.", store.keys);
  page.gauge("etcd_debugging_mvcc_current_revision", "The latest revision.", store.head.value);
  page.gauge("etcd_debugging_mvcc_compact_revision", "The oldest readable revision.",
             store.floor.value);
  page.gauge("keelson_leases", "Live leases.", store.leases);
  page.counter("etcd_debugging_server_lease_expired_total", "Leases that have expired.",
               store.leases_expired);

  std::vector<double> bounds(store.sync_buckets.size() - 1);
  for (size_t i = 0; i < bounds.size(); ++i) bounds[i] = static_cast<double>(1U << i) / 1000;
  // One sync is both of etcd's steps.
  for (const std::string name :
       {"etcd_disk_wal_fsync_duration_seconds", "etcd_disk_backend_commit_duration_seconds"}) {
    page.family(name, "histogram", "How long a synced write of the log takes.");
    page.histogram(name, "", bounds, store.sync_buckets, in_seconds(store.sync_time));
  }
}

std::string labels_of(const Method& method) {
  const char* streaming = method.takes_stream ? "bidi_stream" : "server_stream";
  return fmt::format(R"(grpc_method="{}",grpc_service="{}",grpc_type="{}")", method.name,
                     method.service, method.run ? "unary" : streaming);
}

void add_call_metrics(Page& page, const Core& core, const Methods& methods) {
  page.family("grpc_server_started_total", "counter", "Calls begun, the gateway's included.");
  for (const Method& method : methods.all()) {
    page.sample("grpc_server_started_total", labels_of(method), method.counters.started.load());
  }
  page.family("grpc_server_handled_total", "counter", "Calls ended, by their code.");
  for (const Method& method : methods.all()) {
    for (size_t code = 0; code < CallCounters::codes; ++code) {
      const uint64_t count = method.counters.handled.at(code);
      if (code != 0 && count == 0) continue;
      page.sample("grpc_server_handled_total",
                  fmt::format(R"(grpc_code="{}",{})", code_name(static_cast<net::GrpcCode>(code)),
                              labels_of(method)),
                  count);
    }
  }
  if (!core.options.time_calls) return;
  page.family("grpc_server_handling_seconds", "histogram", "How long unary calls take.");
  for (const Method& method : methods.all()) {
    if (!method.run) continue;
    page.histogram("grpc_server_handling_seconds", labels_of(method), CallCounters::bucket_seconds,
                   method.counters.timed,
                   in_seconds(std::chrono::microseconds(method.counters.microseconds.load())));
  }
}

void add_watch_metrics(Page& page, const WatchStatus& watch) {
  page.gauge("etcd_debugging_mvcc_watcher_total", "Watchers.", watch.watchers);
  page.gauge("etcd_debugging_mvcc_slow_watcher_total", "Watchers that are reading history.",
             watch.behind);
}

void add_network_metrics(Page& page, const net::ServerStats& server) {
  page.counter("etcd_network_client_grpc_received_bytes_total", "Bytes from clients.",
               server.received_bytes);
  page.counter("etcd_network_client_grpc_sent_bytes_total", "Bytes to clients.", server.sent_bytes);
  page.gauge("keelson_connections", "Open connections.", server.connections);
}

void add_process_metrics(Page& page) {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  page.counter("process_cpu_seconds_total", "User and system time.",
               static_cast<double>(cpu.tv_sec) + static_cast<double>(cpu.tv_nsec) / 1e9);
  int64_t virtual_pages = 0;
  int64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages) {
    page.gauge("process_virtual_memory_bytes", "Address space.", virtual_pages * getpagesize());
    page.gauge("process_resident_memory_bytes", "Memory in use.", resident_pages * getpagesize());
  }
  std::error_code error;
  int64_t descriptors = 0;
  for (std::filesystem::directory_iterator each("/proc/self/fd", error), end; each != end;
       each.increment(error)) {
    ++descriptors;
  }
  if (!error) page.gauge("process_open_fds", "Open descriptors.", descriptors);
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    page.gauge("process_max_fds", "The limit on open descriptors.", limit.rlim_cur);
  }
}

}  // namespace

net::Response metrics_page(const Core& core, const Methods& methods) {
  Page page;
  const StoreStatus store = core.store.status();
  add_member_metrics(page, core, store);
  add_store_metrics(page, store);
  add_watch_metrics(page, core.hub.status());
  add_call_metrics(page, core, methods);
  add_process_metrics(page);
  if (core.options.server_stats) add_network_metrics(page, core.options.server_stats());
  if (core.options.more_metrics) page.text += core.options.more_metrics();
  return net::make_response(200, "text/plain; version=0.0.4; charset=utf-8", std::move(page.text));
}

}  // namespace keelson::etcd
