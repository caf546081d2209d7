#include "controllers/process/machine.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "controllers/process/delegation.h"
#include "controllers/shim/survivors.h"
#include "store/checksum.h"
#include "store/disk.h"
#include "store/files.h"

namespace keelson::process {
namespace {

Result<std::optional<Run>> read_run(const Path& path) {
  const auto bytes = shim::read_path(path);
  if (!bytes && errno == ENOENT) return std::nullopt;
  if (!bytes) return system_failure(errno, "read", path);
  if (auto state = shim::decode_state(*bytes)) {
    auto notes = controllers::decode_fields<Notes>(Json::parse(state->notes, nullptr, false));
    if (notes) return Run{std::move(*state), std::move(*notes)};
  }
  return fail(Code::corrupt,
              "{} is damaged, or was written by a newer Keelson; remove it to start afresh",
              path.native());
}

// A server that is not root may not even be allowed to look into the public directory.
Result<> remove_if_present(const Path& path) {
  return ::access(path.c_str(), F_OK) == 0 ? Files().remove_all(path) : Result<>();
}

}  // namespace

Result<std::shared_ptr<Machine>> Machine::open(const ProcessOptions& options) {
  // Marks are made from paths, so one directory must always have the same path.
  std::error_code error;
  Path root = std::filesystem::absolute(options.data_dir / "processes", error);
  if (!error) root = std::filesystem::weakly_canonical(root, error);
  if (error)
    return fail(Code::io, "cannot find {}: {}", options.data_dir.native(), error.message());
  KEELSON_LET(launcher, Launcher::create());
  return std::make_shared<Machine>(std::move(root), options.public_dir, std::move(launcher));
}

Machine::Machine(Path root, Path public_dir, Launcher launcher)
    : root_(std::move(root)),
      public_dir_(std::move(public_dir)),
      cgroup_(delegated_cgroup()),
      launcher_(std::move(launcher)) {}

Path Machine::directory(const Key& key) const { return root_ / key.ns / key.name; }

Path Machine::files_directory(const Key& key, bool for_other_user) const {
  return for_other_user ? public_dir_ / fmt::format("{:x}", mark(key)) : directory(key) / "files";
}

// The same for every run, so survivors are found even if their record is missing or out of date.
int64_t Machine::mark(const Key& key) const {
  constexpr uint64_t top_bit = uint64_t{1} << 61;  // Far from any limit that a person would set.
  const std::string path = directory(key);
  return static_cast<int64_t>(top_bit | checksum(path) % top_bit);
}

Result<std::vector<Key>> Machine::keys() const {
  const Files files;
  std::vector<Key> keys;
  if (!files.exists(root_)) return keys;
  KEELSON_LET(namespaces, files.list(root_));
  for (const std::string& ns : namespaces) {
    if (!files.is_directory(root_ / ns)) continue;
    KEELSON_LET(names, files.list(root_ / ns));
    for (std::string& name : names) {
      if (files.is_directory(root_ / ns / name)) keys.push_back({ns, std::move(name)});
    }
  }
  return keys;
}

Result<bool> Machine::is_supervised(const Key& key) const {
  const Path path = directory(key) / shim::lock_file;
  const shim::Fd file = shim::open_fd(path, O_RDONLY);
  if (!file && errno == ENOENT) return false;
  struct flock holder{};
  holder.l_type = F_WRLCK;
  if (!file || ::fcntl(file.get(), F_GETLK, &holder) != 0)
    return system_failure(errno, "test", path);
  return holder.l_type != F_UNLCK;
}

Result<Sighting> Machine::glance(const Key& key) const {
  // The lock comes first: if it is free, the record that is read next is the shim's last.
  KEELSON_LET(supervised, is_supervised(key));
  KEELSON_LET(run, read_run(directory(key) / shim::state_file));
  const bool rebooted = !supervised && run && run->state.boot_id != shim::boot_id();
  return Sighting{.has_directory = run || ::access(directory(key).c_str(), F_OK) == 0,
                  .supervised = supervised,
                  .run = std::move(run),
                  .rebooted = rebooted};
}

Result<Sighting> Machine::observe(const Key& key) const {
  KEELSON_LET(seen, glance(key));
  if (!seen.supervised) {
    const auto last = seen.run ? std::optional(seen.run->state) : std::nullopt;
    seen.survivors = shim::find_survivors(mark(key), last).size();
  }
  return std::move(seen);
}

// A server that is a container's first process, or a subreaper, inherits its shims.
void Machine::reap_last_shim(const Key& key) const {
  const auto seen = glance(key);
  if (!seen || seen->supervised || seen->rebooted || !seen->run) return;
  const shim::Identity& last = seen->run->state.shim;
  // A shim that has finished and let go of its lock is in the middle of exiting.
  const int flags = seen->run->is_finished() ? 0 : WNOHANG;
  if (shim::identify(last.pid) == last) ::waitpid(last.pid, nullptr, flags);
}

Result<> Machine::prepare(const Key& key, const Path& kept_files) const {
  KEELSON_TRY(Files().make_directories(directory(key)));
  for (const Path& files : {files_directory(key, false), files_directory(key, true)}) {
    if (files != kept_files) KEELSON_TRY(remove_if_present(files));
  }
  return {};
}

Result<> Machine::launch(const Key& key, shim::Launch launch, const Notes& notes,
                         std::chrono::milliseconds patience) const {
  KEELSON_TRY(Files().make_directories(directory(key)));
  reap_last_shim(key);
  launch.notes = controllers::encode_fields(notes).dump();
  launch.directory = directory(key);
  launch.mark = mark(key);
  if (!cgroup_.empty()) launch.cgroup = cgroup_ / fmt::format("process-{:x}", launch.mark);
  return launcher_.launch(launch, patience);
}

Result<shim::Fd> Machine::request(const Key& key, const shim::Request& request) const {
  const std::string packet = shim::encode(request);
  if (packet.size() > shim::max_packet_bytes) {
    return fail(Code::too_large, "the command is longer than {} bytes", shim::max_packet_bytes);
  }
  const shim::Fd folder = shim::open_fd(directory(key), O_PATH | O_DIRECTORY);
  // Without blocking, so that a frozen shim holds nobody up.
  shim::Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = shim::socket_address(folder.get(), shim::control_socket);
  if (folder && socket &&
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::send(socket.get(), packet.data(), packet.size(), MSG_NOSIGNAL) >= 0 &&
      ::fcntl(socket.get(), F_SETFL, 0) == 0) {
    return socket;
  }
  if (errno == ENOENT || errno == ECONNREFUSED || errno == EPIPE || errno == ECONNRESET) {
    return fail(Code::unavailable, "Process {} is not running", key.text());
  }
  return system_failure(errno, "reach the shim of", key.text());
}

Result<> Machine::erase(const Key& key) const {
  reap_last_shim(key);
  KEELSON_TRY(remove_if_present(files_directory(key, true)));
  return remove_if_present(directory(key));
}

}  // namespace keelson::process
