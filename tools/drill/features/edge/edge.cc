// The actor `edge`: a site that follows a server of the drill, as the Location with its own name.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/access/access.h"
#include "api/client/connection.h"
#include "tools/drill/engine/registry.h"

namespace keelson::drill {
namespace {

class EdgeActor final : public Actor {
 public:
  EdgeActor(Drill& drill, const std::string& name, Words hubs, Words flags)
      : Actor(drill, name), hubs_(std::move(hubs)), flags_(std::move(flags)) {}

 private:
  Result<Command> command() override {
    KEELSON_LET(words, drill().expand_words(flags_, name()));
    words.insert(words.begin(), {"edge", "--data-dir=" + data_dir().string(), "--listen", ""});
    for (const std::string& hub : hubs_) {
      KEELSON_LET(link, drill().link(name(), hub));
      words.push_back("--hub=" + link.authority());
    }
    if (token_.empty()) KEELSON_TRY(drill().retry([this] { return ask_for_token(); }));
    return Command{drill().keelson(words), {{"KEELSON_JOIN_TOKEN", token_}}};
  }

  Result<> ask_for_token() {
    const auto hub = std::ranges::find_if(
        hubs_, [this](const std::string& one) { return drill().actor(one).running(); });
    if (hub == hubs_.end()) return fail(Code::unavailable, "no hub of {} runs", name());
    KEELSON_LET(connection, drill().actor(*hub).connection());
    KEELSON_LET(made, connection->post(std::string(access::tokens_path),
                                       {{"name", name()}, {"role", "site"}}));
    token_ = resource::text_of(resource::member(made, "token"));
    return {};
  }

  const Words hubs_;
  const Words flags_;
  std::string token_;
};

MakeActor read_edge(Arguments& arguments) {
  Words hubs = arguments.has("hubs") ? arguments.actors("hubs", {Ability::objects})
                                     : Words{arguments.actor("hub", {Ability::objects})};
  Words flags = arguments.words("flags", Words());
  for (const std::string& flag : flags) {
    for (const char* own : {"--data-dir", "--hub", "--listen", "--archive"}) {
      if (!flag.starts_with(own)) continue;
      arguments.refuse("flags", fmt::format("may not have {}: a drill keeps to its own lab", flag));
    }
  }
  return [hubs = std::move(hubs), flags = std::move(flags)](Drill& drill, const std::string& name) {
    return std::make_unique<EdgeActor>(drill, name, hubs, flags);
  };
}

}  // namespace

void add_edge(Registry& registry) {
  registry.actors["edge"] = {{Ability::objects, Ability::backups}, read_edge};
}

}  // namespace keelson::drill
