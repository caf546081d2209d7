// `keelson drill list` and `keelson drill run`, once their flags are read.
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <spdlog/spdlog.h>

#include <csignal>
#include <thread>

#include "api/yaml/yaml.h"
#include "controllers/shim/posix.h"
#include "tools/client/output.h"
#include "tools/drill/command/commands.h"
#include "tools/drill/engine/objects.h"
#include "tools/drill/engine/run.h"

namespace keelson::drill {
namespace {

// The first signal ends the drill in order, with its reports. If that takes long, the process ends
// without them, and the lab's attendants clean up. Make it before any other thread starts.
class Interrupts {
 public:
  Interrupts() {
    sigemptyset(&signals_);
    for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, each);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::signal(SIGPIPE, SIG_IGN);
    thread_ = std::jthread([this](const std::stop_token& done) { listen(done); });
  }

  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }
  [[nodiscard]] int exit_code() const { return exit_code_; }  // Zero if none has come.

 private:
  void listen(const std::stop_token& done) {
    constexpr timespec tick = {.tv_nsec = 50'000'000};
    constexpr int grace_ticks = 200;
    for (int waited = 0; !done.stop_requested(); waited += exit_code_ == 0 ? 0 : 1) {
      const int signal = ::sigtimedwait(&signals_, nullptr, &tick);
      if (exit_code_ != 0 && (signal > 0 || waited > grace_ticks)) ::_exit(exit_code_);
      if (signal < 0) continue;
      exit_code_ = 128 + signal;
      source_.request_stop();
    }
  }

  sigset_t signals_{};
  std::stop_source source_;
  std::atomic<int> exit_code_ = 0;
  std::jthread thread_;
};

Result<Path> find_etcd(const std::string& given) {
  const char* search_path = std::getenv("PATH");
  std::error_code error;
  const auto found =
      shim::find_program(given.empty() ? "etcd" : given, search_path == nullptr ? "" : search_path,
                         std::filesystem::current_path(error));
  if (!found) return fail(Code::not_found, "cannot find etcd; give its path with --etcd");
  Path etcd = std::filesystem::absolute(*found, error);
  if (std::filesystem::equivalent(etcd, "/proc/self/exe", error)) {
    return fail(Code::invalid_argument, "{} is Keelson itself; give a real etcd with --etcd",
                etcd.string());
  }
  for (const char* tool : {"etcdctl", "etcdutl"}) {
    if (Files().exists(etcd.parent_path() / tool)) continue;
    return fail(Code::not_found, "{} has no {} beside it; etcd 3.5 and later come with both",
                etcd.string(), tool);
  }
  return etcd;
}

Result<ScriptOptions> script_options(const RunFlags& flags) {
  ScriptOptions options{.run_controllers = flags.run_controllers};
  for (const std::string& each : flags.parameters) {
    if (each.find('=') == std::string::npos) {
      return fail(Code::invalid_argument, "--set takes NAME=VALUE, not \"{}\"", each);
    }
    const std::pair<std::string, std::string> parts = absl::StrSplit(each, absl::MaxSplits('=', 1));
    options.parameters[parts.first] = parts.second;
  }
  if (flags.target == "etcd") {
    KEELSON_LET(etcd, find_etcd(flags.etcd));
    options.etcd = etcd;
  } else if (!flags.etcd.empty()) {
    return fail(Code::invalid_argument, "--etcd goes with --target etcd");
  }
  return options;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./=:,";
  if (word.find_first_not_of(plain) == std::string::npos) return word;
  return fmt::format("'{}'", absl::StrReplaceAll(word, {{"'", "'\\''"}}));
}

std::string rerun_line(const RunFlags& flags, const std::string& command,
                       const std::string& drill) {
  Words words = {command, "run", shell_word(drill)};
  if (flags.target == "etcd") words.emplace_back("--target etcd");
  if (!flags.etcd.empty()) words.push_back("--etcd " + shell_word(flags.etcd));
  for (const std::string& each : flags.parameters) words.push_back("--set " + shell_word(each));
  if (flags.run_controllers) words.emplace_back("--run-controllers");
  return absl::StrJoin(words, " ");
}

// After each drill, and once before the first, so that a bad path costs no long run.
Result<> write_reports(const RunFlags& flags, const std::vector<Report>& reports) {
  const Files files;
  if (!flags.json_file.empty()) KEELSON_TRY(files.replace(flags.json_file, to_json(reports)));
  if (!flags.junit_file.empty()) KEELSON_TRY(files.replace(flags.junit_file, to_junit(reports)));
  if (!flags.html_file.empty()) KEELSON_TRY(files.replace(flags.html_file, to_html(reports)));
  return {};
}

// A report replaces its file by a rename, which must not hit a device or the drill itself.
Result<> check_report_paths(const RunFlags& flags) {
  for (const std::string& path : {flags.json_file, flags.junit_file, flags.html_file}) {
    std::error_code error;
    const auto status = std::filesystem::symlink_status(path, error);
    const bool is_drill = std::ranges::any_of(flags.drills, [&](const std::string& drill) {
      return std::filesystem::equivalent(drill, path, error);
    });
    if (!exists(status) || (is_regular_file(status) && !is_drill)) continue;
    return fail(Code::invalid_argument, "will not write a report over {}, which is {}", path,
                is_drill ? "the drill" : "no plain file; -o json prints one");
  }
  return {};
}

}  // namespace

Result<int> run_drills(const RunFlags& flags, const Registry& registry,
                       const std::string& command) {
  const Interrupts interrupts;
  spdlog::set_level(spdlog::level::off);  // Clients complain of every fault.
  KEELSON_LET(options, script_options(flags));
  std::vector<Script> scripts;
  for (const std::string& drill : flags.drills) {
    KEELSON_LET(script, read_script(drill, registry, options));
    KEELSON_TRY(check_objects(script, registry));
    if (flags.check_only) cli::print(fmt::format("{} has no mistake\n", cli::escaped(drill)));
    scripts.push_back(std::move(script));
  }
  if (flags.check_only) return 0;

  std::vector<Report> reports;
  KEELSON_TRY(check_report_paths(flags));
  KEELSON_TRY(write_reports(flags, reports));
  const Terminal terminal(flags.output.empty() ? stdout : stderr);
  for (size_t i = 0; i < scripts.size() && interrupts.exit_code() == 0; ++i) {
    reports.push_back(run_drill(scripts[i], registry,
                                {.seed = flags.seed.value_or(std::random_device()()),
                                 .rounds = flags.rounds,
                                 .duration = flags.duration,
                                 .keep_failed = flags.keep,
                                 .rerun = rerun_line(flags, command, flags.drills[i]),
                                 .terminal = &terminal,
                                 .stop = interrupts.token()}));
    KEELSON_TRY(write_reports(flags, reports));
  }
  if (!flags.output.empty())
    cli::print(cli::to_document(Json::parse(to_json(reports)), flags.output));
  KEELSON_TRY(cli::flush_output());
  if (interrupts.exit_code() != 0) return interrupts.exit_code();
  return std::ranges::all_of(reports, &Report::passed) ? 0 : 1;
}

Result<int> list_drills(const std::string& output, const Registry& registry) {
  std::vector<cli::Columns::Row> rows = {{"NAME", "PROVES"}};
  Json all = Json::array();
  for (const auto& [name, text] : registry.drills) {
    KEELSON_LET(drill, yaml::parse_one(text));
    const std::string proves(resource::text_of(resource::member(drill, "proves")));
    rows.push_back({name, proves});
    all.push_back({{"name", name}, {"proves", proves}});
  }
  cli::print(output.empty() ? cli::Columns().format(std::move(rows))
                            : cli::to_document({{"drills", std::move(all)}}, output));
  return cli::flush_output().map([] { return 0; });
}

}  // namespace keelson::drill
