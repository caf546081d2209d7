// controllers/process/projected_files.h: the files that a Process gets from ConfigMaps and Secrets.
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "controllers/process/references.h"
#include "controllers/shim/protocol.h"

namespace keelson::process {

struct ProjectedFiles {
  struct File {
    std::string bytes;
    bool executable = false;
  };

  std::filesystem::path directory;
  shim::User owner;                   // Who alone may read them.
  std::map<std::string, File> files;  // By path below the directory.

  // Pure.
  [[nodiscard]] Possible<> add(const std::vector<FileSource>& sources, const References& from);

  // Whether the directory holds these files and no others.
  [[nodiscard]] bool are_on_disk() const;
  // Makes it so. A reader sees each file whole, old or new.
  [[nodiscard]] Result<> write() const;
};

}  // namespace keelson::process
