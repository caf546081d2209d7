#include "controllers/shim/posix.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>

namespace keelson::shim {
namespace {

bool is_executable_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return false;
  if (S_ISREG(status.st_mode)) return ::access(path.c_str(), X_OK) == 0;
  errno = EACCES;
  return false;
}

}  // namespace

Fd open_fd(const std::string& path, int flags) {
  return Fd(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

std::optional<std::string> read_to_end(int fd) {
  std::string bytes;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count > 0) {
      bytes.append(buffer.data(), static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

std::optional<std::string> read_path(const std::string& path) {
  const Fd file = open_fd(path, O_RDONLY);
  return file ? read_to_end(file.get()) : std::nullopt;
}

bool write_fully(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::vector<std::int64_t> numbered_entries(const std::string& directory, std::string_view suffix) {
  std::vector<std::int64_t> numbers;
  DIR* listing = ::opendir(directory.c_str());
  if (listing == nullptr) return numbers;
  while (const dirent* entry = ::readdir(listing)) {
    std::string_view name = entry->d_name;
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    if (const auto number = parse_integer(name)) numbers.push_back(*number);
  }
  ::closedir(listing);
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<std::string> find_program(const std::string& name, std::string_view search_path,
                                        const std::string& working_directory) {
  const auto absolute = [&](const std::string& path) {
    return path.starts_with('/') ? path : working_directory + "/" + path;
  };
  if (name.find('/') != std::string::npos) {
    std::string path = absolute(name);
    if (is_executable_file(path)) return path;
    return std::nullopt;
  }
  int reason = ENOENT;
  while (!name.empty() && !search_path.empty()) {
    const std::string_view directory = take_word(search_path, ':');
    if (directory.empty()) continue;
    std::string path = absolute(std::string(directory) + "/" + name);
    if (is_executable_file(path)) return path;
    if (errno == EACCES) reason = EACCES;
  }
  errno = reason;
  return std::nullopt;
}

sockaddr_un socket_address(int directory_fd, const char* name) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  const std::string path = "/proc/self/fd/" + std::to_string(directory_fd) + "/" + name;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

std::string errno_text() {
  std::array<char, 128> buffer{};
  return ::strerror_r(errno, buffer.data(), buffer.size());
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return word;
}

}  // namespace keelson::shim
