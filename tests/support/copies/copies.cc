#include "tests/support/copies/copies.h"

#include <set>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include "tests/support/check.h"
#include "tests/support/process/pids.h"

namespace keelson::test {
namespace {

// It sleeps by reading a pipe that stays empty, which needs no fork.
constexpr const char* witness_script = R"(
trap '' TERM
export LINE="$KEELSON_NODE $$ $KEELSON_FENCING_TOKEN"
live='exec 9<> <(:); while echo "$LINE" >> "$KEELSON_NAME"; do read -t 0.04 -u 9; done'
setsid -f bash -c "$live"
eval "$live"
)";

auto copy_of(const Stretch& stretch) {
  return std::tuple(stretch.node, stretch.pid, stretch.token);
}

}  // namespace

process::ProcessObject witness(const std::string& name, const std::filesystem::path& directory) {
  return process::ProcessObject(name, {.command = {"bash", "-c", witness_script},
                                       .working_dir = directory,
                                       .termination_grace_period = std::chrono::seconds(1)});
}

std::vector<Stretch> stretches_in(const std::filesystem::path& record) {
  std::vector<Stretch> stretches;
  std::string last;
  for (const std::string& line : lines_in(record)) {
    if (line != last) {
      Stretch& next = stretches.emplace_back();
      std::istringstream(line) >> next.node >> next.pid >> next.token;
      last = line;
    }
    ++stretches.back().lines;
  }
  return stretches;
}

std::string fault_in(const std::filesystem::path& record) {
  const std::vector<Stretch> all = stretches_in(record);
  std::set<std::tuple<std::string, int, int64_t>> ended;
  for (size_t i = 1; i < all.size(); ++i) {
    const Stretch& before = all[i - 1];
    const Stretch& after = all[i];
    ended.insert(copy_of(before));
    const bool overlaps = ended.contains(copy_of(after));
    if (!overlaps && after.token >= before.token + (after.node != before.node ? 1 : 0)) continue;
    return fmt::format("{}: {}: pid {} on {} with token {} wrote after pid {} on {} with token {}",
                       record.filename().native(),
                       overlaps ? "two copies" : "the token did not grow", after.pid, after.node,
                       after.token, before.pid, before.node, before.token);
  }
  return {};
}

Stretch await_life(const std::filesystem::path& record) {
  const auto size = [&] { return exists(record) ? file_size(record) : 0; };
  const auto before = size();
  if (!eventually([&] { return size() > before; })) {
    throw std::runtime_error("nothing writes to " + record.native());
  }
  return stretches_in(record).back();
}

}  // namespace keelson::test
