// The actor `agent`, and the workload `witness`, which notices a second copy of itself.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "api/access/access.h"
#include "api/client/connection.h"
#include "controllers/shim/posix.h"
#include "tools/drill/engine/registry.h"

namespace keelson::drill {
namespace {

// Its node has the actor's name. It joins through the first of its servers that runs.
class AgentActor final : public Actor {
 public:
  AgentActor(Drill& drill, const std::string& name, Words servers, Words flags)
      : Actor(drill, name), servers_(std::move(servers)), flags_(std::move(flags)) {}

 private:
  Result<Command> command() override {
    KEELSON_LET(words, drill().expand_words(flags_, name()));
    words.insert(words.begin(), {"agent", "--data-dir=" + data_dir().string()});
    for (const std::string& server : servers_) {
      KEELSON_LET(link, drill().link(name(), server));
      words.push_back("--server=" + link.authority());
    }
    if (token_.empty()) KEELSON_TRY(drill().retry([this] { return get_token(); }));
    return Command{drill().keelson(words), {{"KEELSON_JOIN_TOKEN", token_}}};
  }

  Result<> get_token() {
    const auto server = std::ranges::find_if(
        servers_, [this](const std::string& one) { return drill().actor(one).running(); });
    if (server == servers_.end()) return fail(Code::unavailable, "no server of {} runs", name());
    KEELSON_LET(connection, drill().actor(*server).connection());
    KEELSON_LET(made, connection->post(std::string(access::tokens_path),
                                       {{"name", name()}, {"role", "node"}}));
    token_ = resource::text_of(resource::member(made, "token"));
    return {};
  }

  const Words servers_;
  const Words flags_;
  std::string token_;
};

MakeActor read_agent(Arguments& arguments) {
  Words servers = arguments.has("servers") ? arguments.actors("servers", {Ability::objects})
                                           : Words{arguments.actor("server", {Ability::objects})};
  Words flags = arguments.words("flags", Words());
  for (const std::string& flag : flags) {
    if (!flag.starts_with("--data-dir") && !flag.starts_with("--server")) continue;
    arguments.refuse("flags", fmt::format("may not have {}: a drill keeps to its own lab", flag));
  }
  return [servers = std::move(servers), flags = std::move(flags)](Drill& drill,
                                                                  const std::string& name) {
    return std::make_unique<AgentActor>(drill, name, servers, flags);
  };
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
