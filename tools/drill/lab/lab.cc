#include "tools/drill/lab/lab.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <mutex>

#include "api/net/socket.h"
#include "controllers/shim/posix.h"
#include "tools/drill/lab/attendants.h"

namespace keelson::drill {
namespace {

constexpr uint64_t max_output_bytes = uint64_t{1} << 20;
constexpr const char* own_image = "/proc/self/exe";

struct Attendant {
  pid_t pid = 0;
  Descriptor socket;

  void join() const {
    while (::waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
};

struct Summons {
  Words words;
  std::map<std::string, std::string> environment;
  Path directory = "/";
  int output = -1;
  int janitor = -1;
};

std::vector<char*> c_strings(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

Result<Attendant> summon(Summons summons) {
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "TZ"}) {
    if (const char* value = std::getenv(name)) summons.environment.emplace(name, value);
  }
  Words variables;
  variables.reserve(summons.environment.size());
  for (const auto& [name, value] : summons.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail(Code::io, "cannot make a socket: {}", shim::errno_text());
  }
  Attendant attendant{.socket = Descriptor(ends[0])};
  const Descriptor far_end(ends[1]);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, far_end.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, summons.output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, std::max(summons.janitor, STDERR_FILENO),
                                     janitor_descriptor);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, janitor_descriptor + 1);
  ::posix_spawn_file_actions_addchdir_np(&actions, summons.directory.c_str());
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = ::posix_spawn(&attendant.pid, own_image, &actions, &attributes,
                                  c_strings(summons.words).data(), c_strings(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return fail(Code::io, "cannot start a process: {}", std::strerror(error));
  return attendant;
}

class KeptChild final : public Child {
 public:
  KeptChild(Attendant keeper, Path log, uint64_t log_start)
      : keeper_(std::move(keeper)),
        keeper_identity_(shim::identify(keeper_.pid).value_or(shim::Identity{})),
        log_(std::move(log)),
        log_start_(log_start) {}
  ~KeptChild() override { KeptChild::kill_tree(); }

  [[nodiscard]] bool await_start() {
    ssize_t got = 0;
    do {
      got = ::recv(keeper_.socket.get(), &program_, sizeof(program_), MSG_WAITALL);
    } while (got < 0 && errno == EINTR);
    return got == sizeof(program_);
  }

  [[nodiscard]] int pid() const override { return program_.pid; }

  std::optional<int> wait(Duration patience) override {
    const int socket = keeper_.socket.get();
    if (patience > Duration::zero()) {
      std::ignore = net::wait_for_socket(socket, POLLIN, net::Clock::now() + patience);
    }
    // The code is left in the socket, so that every later wait ends at once too.
    int code = 0;
    const ssize_t got = ::recv(socket, &code, sizeof(code), MSG_DONTWAIT | MSG_PEEK);
    if (got < 0 && errno == EAGAIN) return std::nullopt;
    // A keeper that was killed takes its program with it.
    return got == sizeof(code) ? code : 128 + SIGKILL;
  }

  void signal(int number) override { shim::send_signal(program_, number); }

  [[nodiscard]] std::vector<shim::Identity> tree() const override {
    std::vector<shim::Identity> all = shim::with_descendants({keeper_identity_});
    all.erase(all.begin());
    std::erase_if(all, [](const shim::Identity& each) { return !shim::is_alive(each); });
    return all;
  }

  void kill_tree() override {
    std::call_once(killed_, [this] {
      ::shutdown(keeper_.socket.get(), SHUT_WR);
      keeper_.join();
    });
  }

  [[nodiscard]] std::string output() const override {
    const auto file = Files().open(log_);
    if (!file || (*file)->size() <= log_start_) return {};
    const uint64_t bytes = std::min((*file)->size() - log_start_, max_output_bytes);
    return (*file)->read((*file)->size() - bytes, bytes).value_or("");
  }

 private:
  const Attendant keeper_;
  const shim::Identity keeper_identity_;
  const Path log_;
  const uint64_t log_start_;
  shim::Identity program_;
  std::once_flag killed_;
};

class TendedLab final : public Lab {
 public:
  TendedLab(Attendant janitor, Path path, Path program)
      : janitor_(std::move(janitor)), path_(std::move(path)), program_(std::move(program)) {}
  ~TendedLab() override {
    TendedLab::abort();
    ::shutdown(janitor_.socket.get(), SHUT_WR);
    janitor_.join();
  }

  [[nodiscard]] const Path& path() const override { return path_; }
  [[nodiscard]] const Path& program() const override { return program_; }

  Result<std::shared_ptr<Child>> start(Command command) override {
    const std::lock_guard lock(mutex_);
    if (aborted_) return fail(Code::cancelled, "the drill was interrupted");
    if (command.words.empty()) return fail(Code::invalid_argument, "the command is empty");
    if (command.log.empty()) command.log = path_ / "tmp" / fmt::format("output-{}", ++logs_);
    const Descriptor log = shim::open_fd(command.log, O_WRONLY | O_CREAT | O_APPEND);
    if (!log) return fail(Code::io, "cannot open {}: {}", command.log.string(), shim::errno_text());
    const uint64_t log_start = Files().size(command.log).value_or(0);

    Summons summons{.words = {program_, std::string(helper_word), std::string(keeper_name)},
                    .environment = std::move(command.environment),
                    .directory = command.directory.empty() ? path_ : command.directory,
                    .output = log.get(),
                    .janitor = janitor_.socket.get()};
    summons.words.insert(summons.words.end(), command.words.begin(), command.words.end());
    summons.environment.emplace("HOME", path_);
    summons.environment.emplace("TMPDIR", path_ / "tmp");
    KEELSON_LET(keeper, summon(std::move(summons)));
    auto child = std::make_shared<KeptChild>(std::move(keeper), command.log, log_start);
    if (!child->await_start()) {
      return fail(Code::io, "cannot start {}: {}", command.words[0], child->output());
    }
    std::erase_if(children_, [](const auto& each) { return each.expired(); });
    children_.push_back(child);
    return child;
  }

  Result<std::uint16_t> reserve_port() override {
    net::Endpoint endpoint{.host = "127.0.0.1"};
    KEELSON_LET(socket, net::bind_socket(endpoint));
    const std::lock_guard lock(mutex_);
    ports_.push_back(std::move(socket));
    return endpoint.port;
  }

  void abort() override {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    for (const auto& each : children_) {
      if (const auto child = each.lock()) child->kill_tree();
    }
  }

  void keep() override { ::send(janitor_.socket.get(), "k", 1, MSG_NOSIGNAL); }

 private:
  const Attendant janitor_;
  const Path path_;
  const Path program_;
  std::mutex mutex_;  // Guards all below.
  std::vector<std::weak_ptr<Child>> children_;
  std::vector<Descriptor> ports_;
  uint64_t logs_ = 0;
  bool aborted_ = false;
};

}  // namespace

Result<std::unique_ptr<Lab>> Lab::open() {
  // Otherwise a program that does not know the helpers would start itself without end.
  constexpr const char* summoned_mark = "KEELSON_DRILL_JANITOR";
  if (std::getenv(summoned_mark) != nullptr) {
    return fail(Code::failed_precondition, "this program's main does not call run_helper");
  }
  std::error_code error;
  const Path program = std::filesystem::read_symlink(own_image, error);
  if (error) return fail(Code::io, "cannot read {}: {}", own_image, error.message());
  Path parent = std::filesystem::temp_directory_path(error);
  if (!error) parent = std::filesystem::canonical(parent, error);
  if (error) return fail(Code::io, "cannot use $TMPDIR for the lab: {}", error.message());

  const Descriptor nowhere = shim::open_fd("/dev/null", O_WRONLY);
  KEELSON_LET(
      janitor,
      summon({.words = {program, std::string(helper_word), std::string(janitor_name), parent},
              .environment = {{summoned_mark, "1"}},
              .output = nowhere.get()}));
  const std::string answer = shim::read_to_end(janitor.socket.get()).value_or("");
  auto lab = std::make_unique<TendedLab>(std::move(janitor), answer, program);
  if (!answer.starts_with('/')) {
    return fail(Code::io, "cannot make a lab in {}: {}", parent.string(),
                answer.empty() ? "this program's main must first call drill::run_helper"
                               : answer + "; set TMPDIR to a directory that you can write to");
  }
  KEELSON_TRY(Files().make_directories(lab->path() / "tmp"));
  return lab;
}

std::string command_line_of(int pid) {
  std::string line = shim::read_path(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  std::ranges::replace(line, '\0', ' ');
  absl::StripTrailingAsciiWhitespace(&line);
  return line;
}

}  // namespace keelson::drill
