#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>

#include "controllers/shim/posix.h"
#include "tools/drill/lab/attendants.h"

namespace keelson::drill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view lab_prefix = "keelson-drill-";
// Made once the janitor has locked the directory, and removed if that is to be kept.
constexpr const char* disposable_mark = ".disposable";

// Programs may have left directories that their own user cannot write to.
void remove_lab(const Path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->symlink_status(error).type() != fs::file_type::directory) continue;
    fs::permissions(entry->path(), fs::perms::owner_all, error);
  }
  fs::remove_all(path, error);
}

Descriptor lock_lab(const Path& path) {
  Descriptor directory = shim::open_fd(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status{};
  const bool locked = directory && ::fstat(directory.get(), &status) == 0 &&
                      status.st_uid == ::geteuid() &&
                      ::flock(directory.get(), LOCK_EX | LOCK_NB) == 0;
  return locked ? std::move(directory) : Descriptor();
}

// A janitor that went down with its machine left its lab behind, perhaps with a real backup in it.
void remove_abandoned_labs(const Path& parent, void (*release)(const Path&)) {
  for (const std::string& name : Files().list(parent).value_or(Words())) {
    if (!name.starts_with(lab_prefix) || !Files().exists(parent / name / disposable_mark)) continue;
    const Descriptor lock = lock_lab(parent / name);
    if (!lock || !Files().exists(parent / name / disposable_mark)) continue;
    release(parent / name);
    remove_lab(parent / name);
  }
}

void answer(const std::string& text) {
  ::send(STDIN_FILENO, text.data(), text.size(), MSG_NOSIGNAL);
  ::shutdown(STDIN_FILENO, SHUT_WR);
}

}  // namespace

int run_janitor(const Path& parent, void (*release)(const Path& lab)) {
  ::prctl(PR_SET_NAME, "drill-janitor");
  for (const int each : {SIGTERM, SIGINT, SIGHUP}) std::signal(each, SIG_IGN);
  remove_abandoned_labs(parent, release);

  std::string path = parent / fmt::format("{}XXXXXX", lab_prefix);
  if (::mkdtemp(path.data()) == nullptr) {
    answer(shim::errno_text());
    return 1;
  }
  const Descriptor lock = lock_lab(path);
  const Path mark = Path(path) / disposable_mark;
  if (lock) std::ignore = shim::open_fd(mark, O_WRONLY | O_CREAT);
  answer(path);

  const bool is_disposable = shim::read_to_end(STDIN_FILENO).value_or("").empty();
  release(path);
  if (is_disposable) {
    remove_lab(path);
  } else {
    ::unlink(mark.c_str());
  }
  return 0;
}

}  // namespace keelson::drill
