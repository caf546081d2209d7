// The file has one name a line. No name can be mistaken for the line that marks it as unsure.
#include "controllers/scheduler/roster.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <cerrno>

#include "controllers/node/identity.h"
#include "store/disk.h"

namespace keelson::scheduler {
namespace {

constexpr const char* unsure_line = "?";

Result<std::string> seal_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return system_failure(errno, "examine", path);
  return fmt::format("{}.{:09}\n", status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace

Roster::Roster(const Path& data_dir)
    : path_(node::node_directory(data_dir) / "roster"),
      seal_path_(node::node_directory(data_dir) / "roster.seal") {}

Result<Roster::State> Roster::load() {
  const std::lock_guard lock(mutex_);
  const Files files;
  if (!files.exists(path_)) return State::missing;
  KEELSON_LET(text, files.read(path_));
  KEELSON_LET(seal, seal_of(path_));
  saved_.names = absl::StrSplit(text, '\n', absl::SkipEmpty());
  saved_.unsure = saved_.names.erase(unsure_line) > 0;
  wanted_ = saved_;
  is_sealed_ = files.read(seal_path_).value_or("") == seal;
  return is_sealed_ && !saved_.unsure ? State::intact : State::copied;
}

std::set<std::string> Roster::names() const {
  const std::lock_guard lock(mutex_);
  return wanted_.names;
}

bool Roster::is_saved(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return saved_.names.contains(name) && wanted_.names.contains(name);
}

bool Roster::is_unsure() const {
  const std::lock_guard lock(mutex_);
  return saved_.unsure;
}

void Roster::add(const std::string& name) {
  const std::lock_guard lock(mutex_);
  wanted_.names.insert(name);
}

void Roster::remove(const std::string& name) {
  const std::lock_guard lock(mutex_);
  wanted_.names.erase(name);
}

void Roster::set_unsure(bool unsure) {
  const std::lock_guard lock(mutex_);
  wanted_.unsure = unsure;
}

Result<> Roster::save() {
  const std::lock_guard one_at_a_time(saving_);
  std::unique_lock lock(mutex_);
  if (is_sealed_ && wanted_ == saved_) return {};
  Content content = wanted_;
  is_sealed_ = false;
  lock.unlock();

  std::string text = content.unsure ? fmt::format("{}\n", unsure_line) : "";
  for (const std::string& name : content.names) text.append(name).append("\n");
  const Files files;
  KEELSON_TRY(files.make_directories(path_.parent_path()));
  KEELSON_TRY(files.replace(path_, text));
  KEELSON_LET(seal, seal_of(path_));
  KEELSON_TRY(files.replace(seal_path_, seal));
  lock.lock();
  saved_ = std::move(content);
  is_sealed_ = true;
  return {};
}

}  // namespace keelson::scheduler
