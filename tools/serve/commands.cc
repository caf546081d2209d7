// `keelson serve`: the flags and signals around a ControlPlane.
#include "tools/cli/commands.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>
#include <string>

#include "controllers/plane/control_plane.h"
#include "tools/client/flags.h"
#include "tools/daemon/allocator.h"
#include "tools/daemon/daemon.h"
#include "tools/node/flags.h"
#include "tools/serve/serve.h"
#include "tools/service/flags.h"

namespace keelson::cli {
namespace {

struct ServeFlags {
  PlaneOptions plane = {.listen = "127.0.0.1:7443"};
  std::string log_level = "info";
  std::chrono::seconds node_lease =
      std::chrono::floor<std::chrono::seconds>(plane.node_timing.lease);
  std::chrono::seconds node_lost_after{};
};

Result<int> serve(const ServeFlags& flags) {
  KEELSON_TRY(set_log_level(flags.log_level));
  fit_allocator_to_budget(flags.plane.memory_budget);
  const StopSignals signals;
  KEELSON_LET(plane, ControlPlane::open(flags.plane));
  const std::string directory = flags.plane.data_dir.string();
  const std::string url = plane->url();
  fmt::print(stderr, "ready: serving {} on {}\n", directory, url.empty() ? "its Unix socket" : url);
  signals.serve_until_stopped();
  spdlog::info("stopping; processes keep running, and the next start adopts them");
  return 0;
}

void add_size_flag(CLI::App& command, const char* name, uint64_t& bytes, const char* help) {
  command.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE")
      ->default_str(bytes == 0 ? "" : fmt::format("{}MiB", bytes >> 20));
}

void add_history_flags(CLI::App& command, PlaneOptions& plane) {
  add_duration_flag(command, "--history", plane.history.age,
                    "How far back watches, `history` and `rewind` can reach; 0 is no bound. With "
                    "--store the default is 5m");
  add_size_flag(command, "--history-size", plane.history.bytes,
                "The most room for history; 0 is no bound");
  CLI::Option* archive =
      command
          .add_option("--archive", plane.archive.directory, "Back up continuously to this folder")
          ->type_name("DIR");
  add_duration_flag(command, "--archive-retention", plane.archive.retention,
                    "How far back the archive can restore")
      ->needs(archive);
  add_duration_flag(command, "--archive-snapshot-interval", plane.archive.snapshot_interval,
                    "How often the archive takes a snapshot")
      ->needs(archive);
}

void add_node_flags(CLI::App& command, ServeFlags& flags) {
  add_fact_flags(command, flags.plane.node);
  add_duration_flag(command, "--node-lease", flags.node_lease,
                    "How long a node that is cut off keeps running what could move");
  add_duration_flag(command, "--node-lost-after", flags.node_lost_after,
                    "The silence after which that is started elsewhere; 0 is 5/3 of the lease");
}

node::Timing node_timing_of(const ServeFlags& flags) {
  // Past this it is refused anyway, and must not overflow first.
  constexpr std::chrono::seconds longest = std::chrono::days(2);
  node::Timing timing = node::Timing::scaled_to(std::min(flags.node_lease, longest));
  if (flags.node_lost_after.count() != 0) timing.lost = std::min(flags.node_lost_after, longest);
  return timing;
}

void add_store_flags(CLI::App& command, SharedStore& store) {
  CLI::Option* url =
      command
          .add_option("--store", store.url,
                      "Keep the state in an etcd cluster, which other instances may share")
          ->type_name("etcd://HOST:PORT,...")
          ->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; })
          ->excludes("--history-size");
  const auto add_file = [&](const char* name, Path& file, const char* help) {
    command.add_option(name, file, help)->type_name("FILE")->needs(url);
  };
  add_file("--store-ca", store.ca_file,
           "The authority that etcd's certificates come from; turns TLS on");
  add_file("--store-cert", store.cert_file, "A client certificate for etcd; turns TLS on");
  add_file("--store-key", store.key_file, "Its key");
  command
      .add_option("--advertise", store.advertise,
                  "Where other machines reach this instance, if not at --listen")
      ->type_name("HOST:PORT")
      ->needs(url);
  add_duration_flag(command, "--leader-timeout", store.leader_timeout,
                    "How long a silent leader keeps its place; the same on every instance")
      ->needs(url);
}

}  // namespace

void add_serve_commands(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("serve", "Run the control plane");
  command.footer(
      "Examples:\n"
      "  keelson serve --data-dir /var/lib/keelson\n"
      "  keelson serve --data-dir /var/lib/keelson --listen 0.0.0.0:7443 --archive /mnt/backup\n"
      "  keelson serve --data-dir /var/lib/keelson --listen 10.0.0.1:7443 --store etcd://a,b,c");
  make_serve_command(command);
}

void make_serve_command(CLI::App& command, std::function<void(PlaneOptions&)> adjust) {
  const auto flags = std::make_shared<ServeFlags>();
  command
      .add_option("--data-dir", flags->plane.data_dir,
                  "Holds the store, the credentials and admin.kubeconfig; made if missing")
      ->type_name("DIR")
      ->envname("KEELSON_DATA_DIR")
      ->required();
  command
      .add_option("--listen", flags->plane.listen,
                  "Where to serve HTTPS; port 0 picks one, and \"\" leaves only the Unix socket")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  command
      .add_option("--tls-name", flags->plane.extra_names,
                  "Another host name or address for the certificate; may be repeated")
      ->type_name("NAME")
      ->delimiter(',');
  command
      .add_option("--node-name", flags->plane.node_name,
                  "The name of this machine's Node; by default, made from the host's")
      ->type_name("NAME");
  add_node_flags(command, *flags);
  add_history_flags(command, flags->plane);
  add_size_flag(command, "--memory-budget", flags->plane.memory_budget,
                "Shrink the store's buffers, so that the server fits in about this much");
  add_service_flags(command, flags->plane.services);
  add_store_flags(command, flags->plane.shared_store);
  command.add_option("--log-level", flags->log_level, "debug, info, warn or error")
      ->type_name("LEVEL")
      ->capture_default_str();
  on_run(command, [flags, &command, adjust = std::move(adjust)] {
    if (command.count("--history") > 0)
      flags->plane.shared_store.history = flags->plane.history.age;
    flags->plane.node_timing = node_timing_of(*flags);
    if (adjust) adjust(flags->plane);
    return serve(*flags);
  });
}

}  // namespace keelson::cli
