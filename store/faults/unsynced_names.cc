#include "store/faults/unsynced_names.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "store/disk.h"

namespace keelson::faults {

Result<UnsyncedNames::Name> UnsyncedNames::name_of(const Path& path) {
  const Path parent = absolute(path).parent_path();
  struct stat info{};
  if (::stat(parent.c_str(), &info) < 0) return system_failure(errno, "examine", parent);
  auto directory = directories_[info.st_ino].lock();
  if (!directory) {
    directory = std::make_shared<Descriptor>(::open(parent.c_str(), O_PATH | O_CLOEXEC));
    if (!*directory) return system_failure(errno, "open", parent);
    directories_[info.st_ino] = directory;
  }
  return Name{std::move(directory), info.st_ino, path.filename()};
}

Result<UnsyncedNames::Move> UnsyncedNames::move_between(const Path& from, const Path& to,
                                                        unsigned flags) {
  KEELSON_LET(source, name_of(from));
  KEELSON_LET(target, name_of(to));
  return Move{std::move(source), std::move(target), flags};
}

Result<> UnsyncedNames::perform(const std::vector<std::pair<Path, Path>>& renames, unsigned flags) {
  Change change;
  for (const auto& [from, to] : renames) {
    KEELSON_LET(move, move_between(from, to, flags));
    if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) < 0) {
      return system_failure(errno, "rename", from);
    }
    change.moves.push_back(std::move(move));
  }
  changes_.push_back(std::move(change));
  return {};
}

// As if it had been moved out of the trash.
Result<> UnsyncedNames::note_created(const Path& path) {
  KEELSON_LET(move, move_between(next_trash(), path));
  changes_.push_back({{std::move(move)}});
  return {};
}

Result<> UnsyncedNames::remove(const Path& path) {
  if (is_directory(symlink_status(path)) && !is_empty(path)) {
    return system_failure(ENOTEMPTY, "remove", path);
  }
  return perform({{path, next_trash()}});
}

Result<> UnsyncedNames::rename(const Path& from, const Path& to) {
  if (!exists(symlink_status(from)) || !exists(symlink_status(to))) return perform({{from, to}});
  if (is_directory(symlink_status(to)) && !is_empty(to))
    return system_failure(ENOTEMPTY, "rename", from);
  return perform({{to, next_trash()}, {from, to}});
}

Result<> UnsyncedNames::exchange(const Path& one, const Path& other) {
  return perform({{one, other}}, RENAME_EXCHANGE);
}

Result<> UnsyncedNames::sync(const Path& directory) {
  KEELSON_LET(inside, name_of(directory / "any"));
  for (Change& change : changes_) {
    change.durable = change.durable || std::ranges::any_of(change.moves, [&](const Move& move) {
                       return move.from.directory_id == inside.directory_id ||
                              move.to.directory_id == inside.directory_id;
                     });
  }
  while (!changes_.empty() && changes_.front().durable) changes_.pop_front();
  return {};
}

Result<> UnsyncedNames::lose_some(std::mt19937_64& random) {
  const uint64_t percent_lost = std::array<uint64_t, 3>{0, 50, 100}.at(random() % 3);
  std::set<std::pair<uint64_t, std::string>> needed;
  for (; !changes_.empty(); changes_.pop_back()) {
    const Change& change = changes_.back();
    std::vector<std::pair<uint64_t, std::string>> names;
    for (const Move& move : change.moves) {
      names.emplace_back(move.from.directory_id, move.from.name);
      names.emplace_back(move.to.directory_id, move.to.name);
    }
    if (change.durable || random() % 100 >= percent_lost ||
        std::ranges::any_of(names, [&](const auto& name) { return needed.contains(name); })) {
      needed.insert(names.begin(), names.end());
      continue;
    }
    for (auto move = change.moves.rbegin(); move != change.moves.rend(); ++move) {
      if (::renameat2(move->to.directory->get(), move->to.name.c_str(), move->from.directory->get(),
                      move->from.name.c_str(), move->flags) < 0) {
        return system_failure(errno, "take back", move->to.name);
      }
    }
  }
  return {};
}

}  // namespace keelson::faults
