#include <google/protobuf/stubs/logging.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "tools/cli/commands.h"
#include "tools/daemon/daemon.h"
#include "tools/etcd/flag_table.h"
#include "tools/etcd/server.h"

namespace keelson::cli {
namespace {

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) variables.emplace_back(*each);
  return variables;
}

Result<spdlog::sink_ptr> open_log(const std::string& output) {
  // systemd sends a service's stderr to the journal.
  if (output == "default" || output == "stderr" || output == "systemd/journal") {
    return std::make_shared<spdlog::sinks::stderr_color_sink_mt>();
  }
  if (output == "stdout") return std::make_shared<spdlog::sinks::stdout_color_sink_mt>();
  try {
    return std::make_shared<spdlog::sinks::basic_file_sink_mt>(output);
  } catch (const spdlog::spdlog_ex& error) {
    return fail(Code::io, "--log-outputs: {}", error.what());
  }
}

Result<> start_logging(const EtcdFlags& flags) {
  const auto logger = std::make_shared<spdlog::logger>("etcd");
  for (const std::string& output : flags.list("log-outputs")) {
    KEELSON_LET(sink, open_log(output));
    logger->sinks().push_back(std::move(sink));
  }
  logger->flush_on(spdlog::level::trace);
  spdlog::set_default_logger(logger);
  // Protobuf reports each malformed request on stderr, which would let any client fill the log.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel level, const char*, int, const std::string& message) {
        const bool is_fatal = level == google::protobuf::LOGLEVEL_FATAL;
        spdlog::log(is_fatal ? spdlog::level::critical : spdlog::level::debug, "{}", message);
      });
  KEELSON_TRY(set_log_level(flags["log-level"]));
  for (const std::string& warning : flags.warnings) spdlog::warn("{}", warning);
  return {};
}

}  // namespace

Result<int> run_etcd(const std::vector<std::string>& arguments) {
  KEELSON_LET(flags, read_etcd_flags(arguments, own_environment()));
  if (flags.is_on("help")) {
    fmt::print("{}", etcd_help());
    return 0;
  }
  if (flags.is_on("version")) {
    // Scripts read the first line.
    fmt::print("etcd Version: {}\nServed by Keelson; see `keelson version`\n",
               etcd::protocol_version);
    return 0;
  }
  KEELSON_LET(config, configure_etcd(flags));
  KEELSON_TRY(start_logging(flags));
  const StopSignals signals;
  KEELSON_LET(daemon, EtcdDaemon::start(std::move(config)));
  signals.serve_until_stopped();
  daemon.reset();
  return 0;
}

}  // namespace keelson::cli
