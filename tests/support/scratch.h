// tests/support/scratch.h: directories, files and ports for one test, and where programs are.
//
// Like the rest of this folder, these throw when they fail, which ends the test.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>

namespace keelson::test {

// A new directory, removed with all that it holds.
class ScratchDir {
 public:
  ScratchDir();
  ~ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path operator/(std::string_view name) const {
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

[[nodiscard]] std::string read_file(const std::filesystem::path& path);
// Makes missing parent directories, and returns `path`.
std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes);

// A loopback port that is free, that no outgoing connection will take, and that no other test
// program is given while this one lives.
[[nodiscard]] int free_port();

[[nodiscard]] std::filesystem::path keelson_binary();
[[nodiscard]] std::filesystem::path build_dir();
[[nodiscard]] std::filesystem::path source_dir();
// A program that `tools/get-peers` installs, under KEELSON_PEERS or ~/.cache/keelson-peers.
[[nodiscard]] std::filesystem::path peer(std::string_view name);

}  // namespace keelson::test
