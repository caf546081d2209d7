// The record is one padded line, written twice. A read that overlaps a write finds them different.
#include "controllers/shim/lease_file.h"

#include <fcntl.h>

#include <ctime>

#include "controllers/shim/posix.h"
#include "controllers/shim/proc.h"

namespace keelson::shim {
namespace {

constexpr std::size_t lease_line_bytes = 128;

std::optional<LeaseRecord> parse_lease(std::string_view line) {
  if (take_word(line) != boot_id()) return std::nullopt;
  const auto since = parse_integer(take_word(line));
  const auto until = parse_integer(take_word(line));
  const auto grace = parse_integer(take_word(line));
  if (!since || !until || !grace) return std::nullopt;
  return LeaseRecord{*since, *until, *grace};
}

}  // namespace

std::int64_t boot_millis() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

bool write_lease(const std::string& path, const LeaseRecord& lease) {
  std::string line = boot_id();
  for (const std::int64_t time : {lease.since_ms, lease.until_ms, lease.grace_ms}) {
    line.append(" ").append(std::to_string(time));
  }
  line.resize(lease_line_bytes, ' ');
  line.back() = '\n';
  const Fd file = open_fd(path, O_WRONLY | O_CREAT);
  return file && write_fully(file.get(), line + line);
}

std::optional<LeaseRecord> read_lease(const std::string& path) {
  constexpr int attempts = 20;
  constexpr useconds_t pause_us = 500;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::string bytes = read_path(path).value_or("");
    if (bytes.size() < 2 * lease_line_bytes) return std::nullopt;
    const std::string_view line = std::string_view(bytes).substr(0, lease_line_bytes);
    if (bytes.compare(lease_line_bytes, lease_line_bytes, line) == 0) return parse_lease(line);
    ::usleep(pause_us);
  }
  return std::nullopt;
}

}  // namespace keelson::shim
