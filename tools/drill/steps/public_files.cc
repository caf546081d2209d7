#include "tools/drill/steps/public_files.h"

#include <unistd.h>

#include "controllers/process/machine.h"

namespace keelson::drill {

void remove_public_files(const Path& data_dir) {
  if (::geteuid() != 0) return;
  // A link could lead to a real server's directory, and so to the names of its files.
  std::error_code error;
  const Path records = data_dir / "processes";
  if (std::filesystem::canonical(records, error) != records) return;
  const auto machine = process::Machine::open({.data_dir = data_dir});
  if (!machine) return;
  for (const controllers::Key& key : (*machine)->keys().value_or(std::vector<controllers::Key>())) {
    std::ignore = Files().remove_all((*machine)->files_directory(key, true));
  }
}

void remove_public_files_of_lab(const Path& lab) {
  const Path actors = lab / "actors";
  for (const std::string& name : Files().list(actors).value_or(std::vector<std::string>())) {
    remove_public_files(actors / name / "data");
  }
}

}  // namespace keelson::drill
