#include "tools/drill/engine/actor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "api/client/remote_client.h"
#include "api/remote/remote_kv.h"
#include "controllers/shim/posix.h"
#include "tools/drill/engine/drill.h"

namespace keelson::drill {
namespace {

constexpr size_t last_lines = 8;

// SIGSTOP takes effect thread by thread, as each leaves the kernel.
bool has_halted(const shim::Identity& process) {
  const std::string tasks = fmt::format("/proc/{}/task", process.pid);
  return std::ranges::all_of(shim::numbered_entries(tasks), [&](std::int64_t thread) {
    const std::string stat = shim::read_path(fmt::format("{}/{}/stat", tasks, thread)).value_or("");
    const size_t name_end = stat.rfind(") ");
    return name_end == std::string::npos ||
           std::string_view("TtZX").find(stat[name_end + 2]) != std::string_view::npos;
  });
}

bool is_crash(int exit_code) {
  constexpr std::array signals = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  return std::ranges::find(signals, exit_code - 128) != signals.end();
}

}  // namespace

Actor::Actor(Drill& drill, std::string name) : drill_(drill), name_(std::move(name)) {}

Actor::~Actor() = default;

Path Actor::directory() const { return drill_.lab().path() / "actors" / name_; }

Result<> Actor::start() {
  if (running()) return {};
  ready_ = false;
  KEELSON_TRY(Files().make_directories(directory()));
  KEELSON_LET(what, command());
  what.directory = directory();
  what.log = directory() / "log";
  KEELSON_LET(started, drill_.lab().start(std::move(what)));
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(starts_, [](const auto& each) { return each->tree().empty(); });
    starts_.push_back(started);
    child_ = started;
    connection_.reset();
    client_.reset();
    kv_.reset();
  }
  KEELSON_TRY(drill_.retry([&]() -> Result<> {
    ready_ = is_ready();
    if (ready_ || !started->running()) return {};
    return fail(Code::timeout, "not ready in time: {}", last_words());
  }));
  if (ready_) return {};
  return fail(Code::failed_precondition, "ended with {} before it was ready: {}",
              started->wait({}).value_or(0), last_words());
}

Result<> Actor::stop(int signal) {
  const std::shared_ptr<Child> stopped = child();
  if (!stopped) return {};
  ready_ = false;
  stopped->signal(signal);
  thaw();
  const std::optional<int> code = stopped->wait(default_patience);
  if (!code) return fail(Code::timeout, "does not stop: {}", last_words());
  if (is_crash(*code)) return fail(Code::internal, "crashed with {}: {}", *code, last_words());
  const std::lock_guard lock(mutex_);
  child_.reset();
  return {};
}

void Actor::power_off() {
  ready_ = false;
  // All halt first, so that none gets to see another die.
  for (const shim::Identity& each : processes()) shim::send_signal(each, SIGSTOP);
  const std::lock_guard lock(mutex_);
  for (const auto& each : starts_) each->kill_tree();
  starts_.clear();
  child_.reset();
  frozen_ = false;
}

void Actor::freeze(bool whole_machine) {
  frozen_ = true;
  const std::shared_ptr<Child> program = child();
  // A parent that waits in vfork for a halted child never halts, and does nothing meanwhile.
  std::ignore = drill_.retry(
      [&]() -> Result<> {
        bool all_halted = true;
        for (const shim::Identity& each : processes()) {
          const bool meant = whole_machine || (program && each.pid == program->pid());
          if (!meant || has_halted(each)) continue;
          shim::send_signal(each, SIGSTOP);
          all_halted = false;
        }
        return all_halted ? Result<>() : fail(Code::timeout, "still running");
      },
      std::chrono::seconds(5));
}

void Actor::thaw() {
  if (!frozen_.exchange(false)) return;
  for (const shim::Identity& each : processes()) shim::send_signal(each, SIGCONT);
}

bool Actor::running() const {
  const std::shared_ptr<Child> latest = child();
  return latest && latest->running();
}

std::shared_ptr<Child> Actor::child() const {
  const std::lock_guard lock(mutex_);
  return child_;
}

std::vector<shim::Identity> Actor::processes() const {
  const std::lock_guard lock(mutex_);
  std::vector<shim::Identity> all;
  for (const auto& each : starts_) std::ranges::copy(each->tree(), std::back_inserter(all));
  return all;
}

std::string Actor::last_words() const {
  const std::shared_ptr<Child> latest = child();
  const std::string log = latest ? latest->output() : "";
  Words lines = absl::StrSplit(log, '\n', absl::SkipWhitespace());
  if (lines.empty()) return fmt::format("{}, whose log is empty", name_);
  if (lines.size() > last_lines) lines.erase(lines.begin(), lines.end() - last_lines);
  return fmt::format("{}, whose log ends with\n{}", name_, absl::StrJoin(lines, "\n"));
}

Result<> Actor::check_reachable() const {
  if (frozen_) return fail(Code::unavailable, "{} is frozen", name_);
  if (!ready_ || !running()) return fail(Code::unavailable, "{} is down", name_);
  return {};
}

Result<std::shared_ptr<client::Connection>> Actor::connection() {
  KEELSON_TRY(check_reachable());
  const std::lock_guard lock(mutex_);
  if (connection_) return connection_;
  KEELSON_LET(opened, client::Connection::open({.data_dir = data_dir()}));
  return connection_ = std::move(opened);
}

Result<std::shared_ptr<resource::Client>> Actor::client() {
  KEELSON_LET(link, connection());
  const std::lock_guard lock(mutex_);
  if (!client_) client_ = client::make_client(link);
  return client_;
}

Result<std::shared_ptr<Kv>> Actor::kv() {
  KEELSON_TRY(check_reachable());
  const net::Endpoint endpoint = socket();
  const std::lock_guard lock(mutex_);
  if (kv_) return kv_;
  KEELSON_LET(
      made, remote::make_kv({.endpoints = {endpoint}, .request_timeout = std::chrono::seconds(5)}));
  return kv_ = std::move(made);
}

net::Endpoint Actor::socket() const { return {.unix_path = data_dir() / "keelson.sock"}; }

Result<net::Endpoint> Actor::address() const {
  KEELSON_LET(port, drill_.port(name_));
  return net::Endpoint{.host = "127.0.0.1", .port = port};
}

bool Actor::is_ready() {
  const auto http = net::HttpClient::create(socket());
  if (!http) return false;
  const auto reply = (*http)->send(
      {.target = "/readyz", .timeout = std::chrono::seconds(5), .stop = drill_.stop_token()});
  return reply && reply->status == 200;
}

Result<> Actor::back_up(const Path& file) {
  KEELSON_TRY(drill_.run({drill_.keelson({"backup", file, "--data-dir", data_dir()})},
                         std::chrono::hours(1)));
  return {};
}

Result<> Actor::restore(const Path& source, const Words& flags) {
  KEELSON_TRY(Files().make_directories(directory()));
  Words words = {"restore", source, "--data-dir", data_dir(), "--replace"};
  words.insert(words.end(), flags.begin(), flags.end());
  KEELSON_TRY(drill_.run({drill_.keelson(words)}, std::chrono::hours(1)));
  // A long drill would fill the disk with them.
  KEELSON_LET(names, Files().list(data_dir()));
  for (const std::string& name : names) {
    if (name.starts_with("store.replaced-")) KEELSON_TRY(Files().remove_all(data_dir() / name));
  }
  return {};
}

}  // namespace keelson::drill
