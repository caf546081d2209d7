#include "tests/support/scratch.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>
#include <stdexcept>

namespace keelson::test {
namespace {

// Returns the bound socket, or -1.
int bind_loopback(int type, int port) {
  const int descriptor = ::socket(AF_INET, type | SOCK_CLOEXEC, 0);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return descriptor;
  }
  ::close(descriptor);
  return -1;
}

}  // namespace

ScratchDir::ScratchDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "keelson-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes).flush()) throw std::runtime_error("cannot write " + path.string());
  return path;
}

int free_port() {
  std::random_device random;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    // Below Linux's ephemeral ports. The UDP socket stays open as the claim on the number.
    const int port = std::uniform_int_distribution(12000, 32000)(random);
    if (bind_loopback(SOCK_DGRAM, port) < 0) continue;
    if (const int probe = bind_loopback(SOCK_STREAM, port); probe >= 0) {
      ::close(probe);
      return port;
    }
  }
  throw std::runtime_error("no free port on loopback");
}

std::filesystem::path build_dir() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

std::filesystem::path keelson_binary() { return build_dir() / "keelson"; }

std::filesystem::path source_dir() {
  return std::filesystem::canonical(build_dir() / KEELSON_SOURCE_FROM_BUILD);
}

std::filesystem::path peer(std::string_view name) {
  const char* chosen = std::getenv("KEELSON_PEERS");
  const char* home = std::getenv("HOME");
  const std::filesystem::path folder =
      chosen != nullptr ? chosen : fmt::format("{}/.cache/keelson-peers", home ? home : "");
  auto path = folder / "bin" / name;
  if (!std::filesystem::exists(path)) {
    throw std::runtime_error(fmt::format("{} is missing: run tools/get-peers", path.string()));
  }
  return path;
}

}  // namespace keelson::test
