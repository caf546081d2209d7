// The actor `agent`, and the workload `witness`, which notices a second copy of itself.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

#include "controllers/shim/posix.h"
#include "tools/drill/steps/joiner.h"

namespace keelson::drill {
namespace {

MakeActor read_agent(Arguments& arguments) {
  return read_joiner(arguments, {.command = {"agent"}, .upstream = "server", .role = "node"});
}

std::string variable_or_blank(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Adds "NODE TOKEN" to FILE, and keeps FILE locked until it dies. The kernel, not a clock, then
// says whether an earlier copy is still alive. That, or a token that has not grown, goes in
// FILE.faults.
Result<int> run_witness(const Words& arguments) {
  if (arguments.size() != 1) return fail(Code::invalid_argument, "usage: witness FILE");
  const std::string& path = arguments.front();
  const shim::Fd record = shim::open_fd(path, O_RDWR | O_CREAT | O_APPEND);
  if (!record) return fail(Code::io, "cannot open {}: {}", path, shim::errno_text());
  const std::string token = variable_or_blank("KEELSON_FENCING_TOKEN");
  const std::string line = fmt::format("{} {}\n", variable_or_blank("KEELSON_NODE"), token);
  const auto report = [&](std::string_view fault) {
    const shim::Fd faults = shim::open_fd(path + ".faults", O_WRONLY | O_CREAT | O_APPEND);
    shim::write_fully(faults.get(), fmt::format("{}: {}", fault, line));
  };

  if (::flock(record.get(), LOCK_EX | LOCK_NB) != 0) report("started beside a living copy");
  const std::string earlier = shim::read_to_end(record.get()).value_or("");
  std::string_view last = std::string_view(earlier).substr(earlier.rfind(' ') + 1);
  if (shim::parse_integer(token).value_or(0) <=
      shim::parse_integer(shim::take_word(last, '\n')).value_or(0)) {
    report("the fencing token has not grown");
  }
  shim::write_fully(record.get(), line);
  while (true) ::pause();
}

}  // namespace

void add_agent(Registry& registry) {
  registry.actors["agent"] = {{}, read_agent};
  registry.workloads["witness"] = run_witness;
}

}  // namespace keelson::drill
