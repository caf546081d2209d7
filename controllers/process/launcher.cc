#include "controllers/process/launcher.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "controllers/shim/image.h"
#include "store/disk.h"

namespace keelson::process {
namespace {

// A host that has closed its standard streams would otherwise be given their numbers.
shim::Fd above_standard_streams(const shim::Fd& fd) {
  return shim::Fd(::fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

// Sealed, and open for reading only: older kernels will not run a file that is open for writing.
Result<shim::Fd> memory_file(const char* name, std::string_view bytes, unsigned more_flags = 0) {
  constexpr unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  shim::Fd file(::memfd_create(name, flags | more_flags));
  if (!file && errno == EINVAL) file = shim::Fd(::memfd_create(name, flags));
  if (file && shim::write_fully(file.get(), bytes) &&
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0) {
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    if (const shim::Fd reader = shim::open_fd(path, O_RDONLY))
      return above_standard_streams(reader);
  }
  return system_failure(errno, "make an in-memory file for", name);
}

Result<> spawn_shim(const shim::Fd& image, const shim::Fd& input, const shim::Fd& output) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { ::posix_spawn_file_actions_destroy(&actions); };
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);

  std::string name = "keelson-shim";
  const std::array<char*, 2> arguments{name.data(), nullptr};
  const std::array<char*, 1> environment{nullptr};
  const std::string path = fmt::format("/proc/self/fd/{}", image.get());
  pid_t pid = 0;
  errno =
      ::posix_spawn(&pid, path.c_str(), &actions, nullptr, arguments.data(), environment.data());
  if (errno != 0) return system_failure(errno, "start", name);
  // It forks and exits at once. A host that reaps every child may have done this already.
  TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
  return {};
}

}  // namespace

Result<Launcher> Launcher::create() {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, which kernels before 6.3 refuse and imply.
  KEELSON_LET(image, memory_file("keelson-shim", shim::executable_image(), executable));
  return Launcher(std::move(image));
}

Result<> Launcher::launch(const shim::Launch& launch, std::chrono::milliseconds patience) const {
  // The launch holds the values of Secrets, so it is kept off the disk and the command line.
  KEELSON_LET(input, memory_file("keelson-launch", shim::encode(launch)));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure(errno, "make", "a pipe");
  const shim::Fd answer(ends[0]);
  KEELSON_TRY(spawn_shim(image_, input, shim::Fd(ends[1])));

  pollfd readable{.fd = answer.get(), .events = POLLIN, .revents = 0};
  if (TEMP_FAILURE_RETRY(::poll(&readable, 1, static_cast<int>(patience.count()))) <= 0) {
    return fail(Code::timeout, "the shim for {} did not answer in time", launch.directory);
  }
  std::array<char, PIPE_BUF> buffer{};
  const ssize_t size = TEMP_FAILURE_RETRY(::read(answer.get(), buffer.data(), buffer.size()));
  if (size <= 0) return fail(Code::io, "the shim for {} died as it started", launch.directory);
  const std::string_view text(buffer.data(), static_cast<size_t>(size));
  if (text != shim::launch_accepted) return fail(Code::io, "{}", text);
  return {};
}

}  // namespace keelson::process
