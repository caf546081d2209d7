// tools/client/manifests.h: reads the objects that files, folders and standard input declare.
#pragma once

#include <string>
#include <vector>

#include "api/yaml/yaml.h"
#include "store/files.h"
#include "tools/client/session.h"

namespace keelson::cli {

// What -f and -R say.
struct Inputs {
  std::vector<std::string> paths;  // "-" is standard input.
  bool recursive = false;

  // Whether they would read this file, if it existed. It must be as Manifest::source has it.
  [[nodiscard]] bool cover(const Path& source) const;
};

struct Manifest {
  Named object;
  Json config;  // With its namespace filled in.
  bool names_its_namespace = false;
  std::string file;    // As the user wrote it.
  std::string source;  // Its absolute path. Empty for standard input.
  yaml::Outline outline;

  // "FILE:LINE" of a field, or of the object.
  [[nodiscard]] std::string place(std::string_view field = {}) const;
};

struct ManifestOptions {
  // Given with -n: an object that names another is refused.
  std::string required_ns = {};
  bool skip_unknown_kinds = false;
};

// A folder gives its .yaml, .yml and .json files, in order of name. Namespaces and definitions come
// first in the result, and a kind may be one that the files themselves define. What is wrong with
// a file's content is `invalid_object`.
[[nodiscard]] Result<std::vector<Manifest>> read_manifests(const Session& session,
                                                           const Inputs& inputs,
                                                           const ManifestOptions& options);
// Its two halves. The first needs no server, and leaves each `object` empty.
[[nodiscard]] Result<std::vector<Manifest>> read_manifest_files(const Inputs& inputs);
[[nodiscard]] Result<std::vector<Manifest>> resolve_manifests(const Session& session,
                                                              std::vector<Manifest> documents,
                                                              const ManifestOptions& options);

// An error of the YAML parser as "FILE:LINE: what is wrong".
[[nodiscard]] std::string placed_in(const std::string& file, const Error& error);

}  // namespace keelson::cli
