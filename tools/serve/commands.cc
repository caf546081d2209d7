// `keelson serve`: the flags and signals around a ControlPlane.
#include "tools/cli/commands.h"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "controllers/plane/control_plane.h"
#include "tools/client/flags.h"
#include "tools/daemon/daemon.h"
#include "tools/serve/serve.h"

namespace keelson::cli {
namespace {

struct ServeFlags {
  PlaneOptions plane = {.listen = "127.0.0.1:7443"};
  std::string log_level = "info";
};

Result<int> serve(const ServeFlags& flags) {
  KEELSON_TRY(set_log_level(flags.log_level));
  raise_open_file_limit();
  const StopSignals signals;
  KEELSON_LET(plane, ControlPlane::open(flags.plane));
  const std::string directory = flags.plane.data_dir.string();
  const std::string url = plane->url();
  fmt::print(stderr, "ready: serving {} on {}\n", directory, url.empty() ? "its Unix socket" : url);
  signals.serve_until_stopped();
  spdlog::info("stopping; processes keep running, and the next start adopts them");
  return 0;
}

void add_history_flags(CLI::App& command, PlaneOptions& plane) {
  add_duration_flag(command, "--history", plane.history.age,
                    "How far back watches, `history` and `rewind` can reach; 0 is no bound");
  command
      .add_option("--history-size", plane.history.bytes, "The most room for history; 0 is no bound")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE")
      ->default_str(fmt::format("{}MiB", plane.history.bytes >> 20));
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

}  // namespace

void add_serve_commands(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("serve", "Run the control plane");
  command.footer(
      "Examples:\n"
      "  keelson serve --data-dir /var/lib/keelson\n"
      "  keelson serve --data-dir /var/lib/keelson --listen 0.0.0.0:7443 --archive /mnt/backup");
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
  add_history_flags(command, flags->plane);
  command.add_option("--log-level", flags->log_level, "debug, info, warn or error")
      ->type_name("LEVEL")
      ->capture_default_str();
  on_run(command, [flags, adjust = std::move(adjust)] {
    if (adjust) adjust(flags->plane);
    return serve(*flags);
  });
}

}  // namespace keelson::cli
