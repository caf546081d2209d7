// tests/tools/agent/fixture.h: a real server, with a real agent for the node `one`.
#pragma once
#include "controllers/node/kind.h"
#include "tests/support/agent/agent.h"
#include "tests/tools/process/fixture.h"

namespace keelson::process {

class WithAgent : public Served {
 protected:
  // The agents are still there to stop them.
  void TearDown() override {
    if (HasFailure()) fmt::print(stderr, "The server said:\n{}", plane.child().err());
    if (!one.child().running()) one.start();
    test::run_ok(plane.keelson({"delete", "processes", "--all"}));
  }

  void declare_on_one(const std::string& name, const std::string& script,
                      Json more = Json::object()) {
    more["node"] = "one";
    declare(name, script, more);
  }
  void await_node(const std::string& name) const {
    ASSERT_TRUE(eventually([&] {
      const auto found = must(controllers::TypedClient<node::Node>(*client).get(name));
      return found && found->is(node::ready_condition);
    }));
  }
  [[nodiscard]] test::Finished keelson(std::vector<std::string> words,
                                       std::string input = {}) const {
    return test::run(plane.keelson(std::move(words), std::move(input)));
  }

  test::Agent one{plane, "one", {"--label", "pool=workers", "--cpu", "1.5", "--memory", "1Gi"}};
};

}  // namespace keelson::process
