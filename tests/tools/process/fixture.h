// tests/tools/process/fixture.h: a real `keelson serve` that runs real programs.
#pragma once
#include <gmock/gmock.h>

#include <functional>

#include "controllers/process/kind.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/shim/protocol.h"
#include "tests/support/check.h"
#include "tests/support/plane/plane.h"
#include "tests/support/process/pids.h"

namespace keelson::process {

using test::await_pids;
using test::count_alive;
using test::eventually;
using test::identity_of;
using test::kill_and_wait;
using test::lines_in;
using test::must;
using testing::HasSubstr;

class Served : public testing::Test {
 protected:
  // The script runs in the scratch directory. `more` is merged into the spec.
  [[nodiscard]] std::string manifest(const std::string& name, const std::string& script,
                                     const Json& more = Json::object()) const {
    Json spec = {{"command", {"sh", "-c", script}}, {"workingDir", scratch.path()}};
    spec.update(more);
    const Json object = {{"apiVersion", "keelson.dev/v1"},
                         {"kind", "Process"},
                         {"metadata", {{"name", name}}},
                         {"spec", spec}};
    return object.dump();
  }
  void declare(const std::string& name, const std::string& script,
               const Json& more = Json::object()) {
    plane.apply(manifest(name, script, more));
  }

  [[nodiscard]] controllers::TypedClient<Process> processes() const {
    return controllers::TypedClient<Process>(*client);
  }
  ProcessObject await(const std::string& name,
                      const std::function<bool(const ProcessObject&)>& holds) const {
    ProcessObject last;
    if (eventually([&] { return holds(last = must(processes().get(name)).value()); })) return last;
    throw std::runtime_error("it stayed " + controllers::encode(last).to_json().dump());
  }
  ProcessObject ready(const std::string& name) const {
    return await(name, [](const ProcessObject& now) { return now.is(ready_condition); });
  }
  ProcessObject ready_after_restart(const std::string& name) const {
    return await(name, [](const auto& now) { return now.status.restarts > 0 && now.is("Ready"); });
  }
  ProcessObject in_phase(const std::string& name, Phase phase) const {
    return await(name, [&](const ProcessObject& now) { return now.status.phase == phase; });
  }
  // Waits for this reason in the Ready condition, and returns its message.
  std::string unready_because(const std::string& name, const std::string& reason) const {
    std::string message;
    await(name, [&](const ProcessObject& now) {
      const auto* condition = controllers::find_condition(now.conditions, ready_condition);
      if (condition != nullptr) message = condition->message;
      return condition != nullptr && condition->reason == reason;
    });
    return message;
  }
  [[nodiscard]] bool goes(const std::string& name) const {
    return eventually([&] { return !must(processes().get(name)); });
  }

  [[nodiscard]] std::filesystem::path state_path(const std::string& name) const {
    return plane.data_dir() / "processes/default" / name / shim::state_file;
  }
  [[nodiscard]] shim::State state(const std::string& name) const {
    return shim::decode_state(test::read_file(state_path(name))).value();
  }

  [[nodiscard]] bool logs(const std::string& name, const std::string& text) const {
    return eventually([&] {
      return test::run_ok(plane.keelson({"logs", name})).find(text) != std::string::npos;
    });
  }

  test::Plane plane;
  const test::ScratchDir& scratch = plane.scratch();
  const std::unique_ptr<resource::Client> client = plane.client();
};

}  // namespace keelson::process
