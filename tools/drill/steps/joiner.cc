#include "tools/drill/steps/joiner.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/access/access.h"
#include "api/client/connection.h"
#include "tools/drill/steps/flags.h"

namespace keelson::drill {
namespace {

struct JoinerSpec {
  JoinerKind kind;
  Words servers;
  Words flags;
};

// Its token comes from the first of its servers that runs.
class JoinerActor final : public Actor {
 public:
  JoinerActor(Drill& drill, const std::string& name, JoinerSpec spec)
      : Actor(drill, name), spec_(std::move(spec)) {}

 private:
  Result<Command> command() override {
    KEELSON_LET(words, drill().expand_words(spec_.flags, name()));
    words.insert(words.begin(), spec_.kind.command.begin(), spec_.kind.command.end());
    words.push_back("--data-dir=" + data_dir().string());
    for (const std::string& server : spec_.servers) {
      KEELSON_LET(link, drill().link(name(), server));
      words.push_back(fmt::format("--{}={}", spec_.kind.upstream, link.authority()));
    }
    if (token_.empty()) KEELSON_TRY(drill().retry([this] { return ask_for_token(); }));
    return Command{drill().keelson(words), {{"KEELSON_JOIN_TOKEN", token_}}};
  }

  Result<> ask_for_token() {
    const auto server = std::ranges::find_if(
        spec_.servers, [this](const std::string& one) { return drill().actor(one).running(); });
    if (server == spec_.servers.end()) {
      return fail(Code::unavailable, "no {} of {} runs", spec_.kind.upstream, name());
    }
    KEELSON_LET(connection, drill().actor(*server).connection());
    KEELSON_LET(made, connection->post(std::string(access::tokens_path),
                                       {{"name", name()}, {"role", spec_.kind.role}}));
    token_ = resource::text_of(resource::member(made, "token"));
    return {};
  }

  const JoinerSpec spec_;
  std::string token_;
};

}  // namespace

MakeActor read_joiner(Arguments& arguments, const JoinerKind& kind) {
  const std::string several = kind.upstream + "s";
  Words reserved = kind.reserved_flags;
  reserved.push_back(kind.upstream);
  JoinerSpec spec{kind,
                  arguments.has(several)
                      ? arguments.actors(several, {Ability::objects})
                      : Words{arguments.actor(kind.upstream, {Ability::objects})},
                  read_flags(arguments, std::move(reserved))};
  return [spec = std::move(spec)](Drill& drill, const std::string& name) {
    return std::make_unique<JoinerActor>(drill, name, spec);
  };
}

}  // namespace keelson::drill
